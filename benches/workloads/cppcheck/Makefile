# Cppcheck's own Makefile, which takes its flags from the environment.
CXXFLAGS ?= -O2

cppcheck:
	CXXFLAGS='$(CXXFLAGS) -DNDEBUG -w' $(MAKE) -C package cppcheck CXX=clang++-22

clean:
	$(MAKE) -C package clean

.PHONY: cppcheck clean
