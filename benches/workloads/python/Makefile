# CPython's own build, at its own -O3. Other flags go with the compiler's name, to reach every link.
CC = clang-22
FLAGS = $(filter-out -O2,$(CFLAGS))
# It would put this after its own level.
unexport CFLAGS

python: package/Makefile
	$(MAKE) -C package python pybuilddir.txt CC='$(CC) $(FLAGS)' OPT='-DNDEBUG -fwrapv -O3 -Wall'

package/Makefile:
	cp Setup.local package/Modules
	cd package && ./configure --quiet CC=$(CC) AR=llvm-ar-22

clean:
	$(MAKE) -C package clean

.PHONY: python clean
