/* Ends in the way that its argument names. The tests hold what formatkit reads of the core against gdb and stderr. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static void

/* Each function adds to it last, so that no call becomes a jump. */
volatile int calls;
void (*volatile hook)(void);
long *volatile nowhere = (long *)16;
volatile int length = 64;
static sigjmp_buf survived;

void call_without_cfi(void (*callback)(void));

FUNCTION store_order(void) { *nowhere = 1; calls++; }
FUNCTION call_hook(void) { hook(); calls++; }
FUNCTION read_clock(void) { clock_gettime(CLOCK_MONOTONIC, (struct timespec *)nowhere); calls++; }
FUNCTION check_order(void) { assert(length < 10); calls++; }
FUNCTION give_up(int signal) { abort(); }
FUNCTION survive(int signal) { siglongjmp(survived, 1); }

FUNCTION free_twice(void) {
    void *volatile block = malloc(40);
    free(block);
    free(block);
    calls++;
}

FUNCTION overrun(void) {
    char line[16];
    memset(line, 'A', length);
    calls += line[calls];
}

/* An array of varying size beside an aligned one, and arguments on the stack, make gcc use expressions in its CFI. */
__attribute__((noinline)) void realigned(long a, long b, long c, long d, long e, long f, long g) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char varying[length];
    aligned[0] = varying[0] = 1;
    store_order();
    calls += g;
}

FUNCTION handle(int signal, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(signal, &action, NULL);
}

static void *fault_on_signal_stack(void *signal_stack) {
    stack_t stack = {.ss_sp = signal_stack, .ss_size = 1 << 16};
    sigaltstack(&stack, NULL);
    store_order();
    return NULL;
}

int main(int count, char **arguments) {
    const char *how = arguments[1];
    if (!strcmp(how, "store")) store_order();
    if (!strcmp(how, "null")) call_hook();
    if (!strcmp(how, "data")) { hook = (void (*)(void))&calls; call_hook(); }
    if (!strcmp(how, "vdso")) read_clock();
    if (!strcmp(how, "realigned")) realigned(1, 2, 3, 4, 5, 6, count);
    if (!strcmp(how, "no-cfi")) call_without_cfi(store_order);
    if (!strcmp(how, "assert")) check_order();
    if (!strcmp(how, "double-free")) free_twice();
    if (!strcmp(how, "overrun")) overrun();
    if (!strcmp(how, "handler")) { handle(SIGSEGV, give_up, SA_SIGINFO); store_order(); }
    if (!strcmp(how, "plain-handler")) { handle(SIGSEGV, give_up, 0); call_hook(); }
    if (!strcmp(how, "signal-stack")) {
        /* The first thread's stack is above all others, so the sp falls on the way out of the handler. */
        char signal_stack[1 << 16];
        pthread_t thread;
        handle(SIGSEGV, give_up, SA_SIGINFO | SA_ONSTACK);
        pthread_create(&thread, NULL, fault_on_signal_stack, signal_stack);
        pthread_join(thread, NULL);
    }
    if (!strcmp(how, "survived")) {
        handle(SIGABRT, survive, SA_RESETHAND);
        if (!sigsetjmp(survived, 1)) check_order();
        give_up(0);
    }
    return calls;
}
