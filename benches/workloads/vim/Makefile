# Vim's own build, at its own -O2. Other flags go with the compiler's name, to reach every link.
CC = clang-22
FLAGS = $(filter-out -O2,$(CFLAGS))

vim: package/src/auto/config.h
	$(MAKE) -C package/src vim CC='$(CC) $(FLAGS)'

package/src/auto/config.h:
	cd package/src && ./configure --quiet CC=$(CC) CFLAGS=-O2 --with-features=huge --without-x \
	    --disable-gui --disable-nls --disable-selinux --disable-libsodium --disable-canberra

clean:
	$(MAKE) -C package/src clean

.PHONY: vim clean
