# Compiles one small file again and again, for longer than any examination takes.
SOURCE := $(dir $(lastword $(MAKEFILE_LIST)))small.c
OBJECTS := $(addsuffix .o,$(shell seq 20000))

all: $(OBJECTS)

$(OBJECTS):
	gcc -O2 -pipe -c $(SOURCE) -o /dev/null
