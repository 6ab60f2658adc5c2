// The stand-ins' /bin/sh. Specs expect the messages of busybox's shell, and that it passes on every variable. Debian's
// build drops those whose names are no identifiers, so bash takes over if there is one.
#include <ctype.h>
#include <unistd.h>

static int is_identifier(const char *variable) {
    const char *end = variable;
    while (isalnum((unsigned char)*end) || *end == '_') end++;
    return *end == '=' && !isdigit((unsigned char)*variable);
}

int main(int count, char **words, char **variables) {
    (void)count;
    const char *shell = "/bin/busybox";
    for (char **each = variables; *each; each++) {
        if (!is_identifier(*each)) shell = "/bin/bash";
    }
    execve(shell, words, variables);
    return 127;
}
