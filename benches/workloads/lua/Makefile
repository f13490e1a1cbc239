PROGRAM = lua
OBJECTS = main.o $(patsubst %.c,%.o,$(sort $(wildcard package/*.c)))
override CPPFLAGS += -Ipackage -DLUA_USE_POSIX -include seeds.h
LDLIBS = -lm

include workload.mk
