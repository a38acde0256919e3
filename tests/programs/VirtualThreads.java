import java.util.concurrent.CountDownLatch;

/** Two virtual threads that stay mounted, one of them after it has yielded, and one that is parked. JDK 21 or later. */
public class VirtualThreads {
    static final CountDownLatch mounted = new CountDownLatch(2);

    /** A class's initializer pins the thread, and has a native frame below it. */
    static class Pinned {
        static {
            mounted.countDown();
            rest();
        }
        static void touch() {}
    }

    static void rest() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException ignored) {
        }
    }

    static void read() {
        try {
            mounted.countDown();
            new java.io.FileInputStream(java.io.FileDescriptor.in).read();
        } catch (java.io.IOException ignored) {
        }
    }

    /** After a yield, the outer frames stay in the heap until the thread returns to them. */
    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        Thread.yield();
        Object lock = new Object();
        synchronized (lock) {
            read();
        }
        return 0;
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "3");
        Thread.ofVirtual().name("parked").start(VirtualThreads::rest);
        Thread.ofVirtual().name("pinned").start(() -> Pinned.touch());
        Thread.ofVirtual().name("thawed").start(() -> descend(300));
        mounted.await();
        Thread.sleep(500);
        System.out.println("ready");
        rest();
    }
}
