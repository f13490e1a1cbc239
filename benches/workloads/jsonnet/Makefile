# Jsonnet's own Makefile, which takes its flags from the environment.
CXXFLAGS ?= -O2

jsonnet:
	CXXFLAGS='$(CXXFLAGS) -std=c++11 -w' $(MAKE) -C package jsonnet CXX=clang++-22

clean:
	$(MAKE) -C package clean

.PHONY: jsonnet clean
