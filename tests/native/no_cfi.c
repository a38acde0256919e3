/* Compiled with frame pointers and with no unwinding tables. */

static volatile int calls;

__attribute__((noinline)) static void inner_without_cfi(void (*callback)(void)) { callback(); calls++; }

void call_without_cfi(void (*callback)(void)) { inner_without_cfi(callback); calls++; }
