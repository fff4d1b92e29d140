bin_PROGRAMS = demo
demo_SOURCES = demo.cpp fade.c
