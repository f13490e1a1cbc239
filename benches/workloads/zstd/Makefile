PROGRAM = zstd
LIBRARY = $(wildcard package/common/*.c package/compress/*.c package/decompress/*.c)
OBJECTS = main.o $(patsubst %.c,%.o,$(sort $(LIBRARY)))
override CPPFLAGS += -Ipackage -DZSTD_DISABLE_ASM
LDLIBS = -pthread

include workload.mk
