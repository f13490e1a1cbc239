PROGRAM = orders
OBJECTS = main.o rules.o
override CPPFLAGS += -std=c++17
LINK = $(CXX) $(CXXFLAGS)

include workload.mk
