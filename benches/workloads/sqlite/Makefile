PROGRAM = sqlite
OBJECTS = main.o package/sqlite3.o
override CPPFLAGS += -Ipackage -DSQLITE_OMIT_RANDOMNESS -DSQLITE_OMIT_LOAD_EXTENSION
LDLIBS = -lm -pthread

include workload.mk
