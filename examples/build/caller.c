#include <stdio.h>

unsigned either(unsigned char byte);

int main(void) { printf("%u\n", either(201)); }
