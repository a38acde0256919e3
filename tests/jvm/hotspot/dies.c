/* The native methods of Dies.java. It is also preloaded, so that its mmap is the one that the VM calls. */
#include <errno.h>
#include <jni.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int refusing;

__attribute__((noinline)) static void store_order(volatile long *order) { *order = 1; }

JNIEXPORT void JNICALL Java_Dies_fault(JNIEnv *env, jclass class) { store_order((long *)16); }
JNIEXPORT void JNICALL Java_Dies_giveUp(JNIEnv *env, jclass class) { (*env)->FatalError(env, "the ledger is torn"); }
JNIEXPORT void JNICALL Java_Dies_refuseMemory(JNIEnv *env, jclass class) { refusing = 1; }

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    /* The heap grows in far larger steps than anything else. */
    if (refusing && (flags & MAP_FIXED) && protection != PROT_NONE && size > 512 * 1024) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
