# What the C and C++ workloads share. Their own Makefile sets PROGRAM and OBJECTS first.

ifeq ($(origin CC),default)
CC = clang-22
endif
ifeq ($(origin CXX),default)
CXX = clang++-22
endif
CFLAGS ?= -O2
CXXFLAGS ?= -O2
LINK ?= $(CC) $(CFLAGS)

$(PROGRAM): $(OBJECTS)
	$(LINK) $(LDFLAGS) -o $@ $(OBJECTS) $(LDLIBS)

clean:
	rm -f $(PROGRAM) $(OBJECTS)

.PHONY: clean
