#include <assert.h>

static void (*volatile hook)(void);
static int *volatile order;

__attribute__((noinline)) static void store_order(int way) { *order = way; }
__attribute__((noinline)) static void call_hook(void) { hook(); order = 0; }

void Java_Native_die(void *env, void *klass, int way) {
    if (way == 0) store_order(way);
    if (way == 1) call_hook();
    assert(way != 2);
}
