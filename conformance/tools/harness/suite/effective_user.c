// Installed as setuid root, it shows whether a container may gain privileges.
#include <stdio.h>
#include <unistd.h>

int main(void) {
    return printf("Effective uid: %d\n", (int)geteuid()) < 0;
}
