#include <stdio.h>

int main(void) {
    fputs("nn: no command is built yet\n", stderr);
    return 2;
}
