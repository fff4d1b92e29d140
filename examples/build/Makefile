CC = clang-22
CFLAGS = -O2 -fpass-plugin=$(PLUGIN) -Rpass=uncast

main: main.o
