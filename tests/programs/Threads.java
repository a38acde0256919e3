import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Brings a thread to rest in each kind of frame and on each kind of lock. Those named "busy" never rest. */
public class Threads {
    interface Job { void run() throws Throwable; }

    static final int WARM = 30000;
    static final List<Thread> started = new ArrayList<>();
    static volatile boolean never;
    static volatile long sink;

    static Thread start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (Throwable error) {
                error.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.setDaemon(name.length() % 2 == 0);
        started.add(thread);
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(5);
    }

    static void rest(long millis) throws InterruptedException {
        if (millis > 0) Thread.sleep(millis);
    }

    static void forever() throws InterruptedException { rest(Long.MAX_VALUE); }

    /** Long only at the end of warm-up, and by no new branch, so that compiled code takes it with no trap. */
    static long pause(int round) { return ((long) (round / WARM) << 40) + (round % 1000 == 1 ? 1 : 0); }

    static int values(int count, long big, double half, String text, int[] none) throws InterruptedException {
        float quarter = 0.25f;
        boolean yes = true;
        char letter = 'q';
        forever();
        return count + (int) (big + half + quarter) + text.length() + (yes ? letter : none[0]);
    }

    static int innermost(int round, long big) throws InterruptedException {
        rest(pause(round));
        return round + (int) big;
    }

    static int middle(Object lock, int round) throws InterruptedException {
        synchronized (lock) {
            return innermost(round, round * 1000000007L) + 1;
        }
    }

    static synchronized int outermost(Object lock, int round) throws InterruptedException {
        return middle(lock, round) + round;
    }

    static class Box {
        int value;
        synchronized void fill(int round) throws InterruptedException {
            rest(pause(round));
            value = round;
        }
    }

    static int eliminated(int round) throws InterruptedException {
        Box box = new Box();
        box.fill(round);
        return box.value;
    }

    static class Shape { int sides() { return 0; } }
    static class Square extends Shape { int sides() { return 4; } }

    static int optimistic(Shape shape, Object lock, int round) throws InterruptedException {
        return shape.sides() + middle(lock, round) + shape.sides();
    }

    static void loop() throws InterruptedException {
        Object lock = new int[1];
        synchronized (lock) {
            for (int round = 0; round < Integer.MAX_VALUE; round++) rest(pause(round >> 2));
        }
    }

    static int contend(Object lock, int round) {
        synchronized (lock) {
            return round + 1;
        }
    }

    static int waitIn(Object lock, int round) throws InterruptedException {
        synchronized (lock) {
            if (pause(round) > 0) lock.wait(pause(round));
            return round;
        }
    }

    static long mix(long value) { return value * 31 + (value >>> 7); }

    static void spin(long rounds) {
        long value = 1;
        for (long round = 0; round != rounds && !never; round++) value = mix(value);
        sink = value;
    }

    static class Slow {
        static {
            try {
                forever();
            } catch (InterruptedException ignored) {
            }
        }
        static void touch() {}
    }

    /** Takes a monitor or a Lock, and holds it for the job. */
    static void holding(Object lock, Job job) throws Throwable {
        if (lock instanceof Lock) {
            ((Lock) lock).lock();
            job.run();
        } else {
            synchronized (lock) {
                job.run();
            }
        }
    }

    static void deadlock(String name, Object... locks) {
        CountDownLatch allHold = new CountDownLatch(locks.length);
        for (int index = 0; index < locks.length; index++) {
            Object own = locks[index], next = locks[(index + 1) % locks.length];
            start(name + "-" + index, () -> holding(own, () -> {
                allHold.countDown();
                allHold.await();
                holding(next, () -> {});
            }));
        }
    }

    static void frames() throws Exception {
        start("values", () -> values(42, 1L << 40, 0.5, "some text", null));
        start("inlined", () -> { for (int round = 0; ; round++) outermost(new Object(), round); });
        start("eliminated", () -> { for (int round = 0; ; round++) eliminated(round); });
        start("osr", Threads::loop);
        start("reflected", () -> Threads.class.getDeclaredMethod("forever").invoke(null));
        start("handle", () -> MethodHandles.lookup()
            .findStatic(Threads.class, "rest", MethodType.methodType(void.class, long.class))
            .invokeWithArguments(Long.MAX_VALUE));
        Pipe pipe = Pipe.open();
        start("in native", () -> { pipe.source().read(ByteBuffer.allocate(1)); pipe.sink().close(); });
        start("parked", () -> { while (true) LockSupport.parkNanos(Long.MAX_VALUE); });
        start("\"odd\" n\u00e4me \u4e16\u754c", Threads::forever);
        await(start("initializing", () -> Slow.touch()), Thread.State.TIMED_WAITING);
        start("after initializing", () -> Slow.touch());
        Executors.newFixedThreadPool(1).submit(() -> {});
        start("deoptimised", () -> {
            Object lock = new Object();
            for (int round = 0; ; round++) optimistic(new Shape(), lock, round);
        });
    }

    static void locks() throws Exception {
        Object held = new Object(), notified = new Object(), waited = new String[0];
        await(start("holder", () -> holding(held, () -> holding(held, Threads::forever))), Thread.State.TIMED_WAITING);
        start("blocked", () -> contend(held, 0));
        start("blocked compiled", () -> {
            Object[] choice = { new Object(), held };
            for (int round = 0; ; round++) contend(choice[round / WARM], round);
        });
        start("timed wait", () -> holding(waited, () -> waited.wait(Long.MAX_VALUE)));
        start("wait compiled", () -> { for (int round = 0; ; round++) waitIn(started, round); });
        await(start("relocking", () -> holding(notified, notified::wait)), Thread.State.WAITING);
        start("notifier", () -> holding(notified, () -> { notified.notify(); forever(); }));
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        await(start("writer", () -> holding(shared.writeLock(), Threads::forever)), Thread.State.TIMED_WAITING);
        start("reader", () -> shared.readLock().lock());
        Object first = new Object();
        deadlock("monitors", first, new Object());
        deadlock("locks", new ReentrantLock(), new ReentrantLock(true));
        deadlock("mixed", new Object(), new ReentrantLock(), new StringBuilder());
        Thread.sleep(200);
        start("behind a deadlock", () -> contend(first, 0));
    }

    /** Returns once no thread has run for a while. */
    static void settle() throws InterruptedException {
        long before = 0;
        for (int same = 0; same < 8; Thread.sleep(50)) {
            long now = 0;
            for (Thread thread : started) now += ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId());
            same = now == before ? same + 1 : 0;
            before = now;
        }
    }

    public static void main(String[] arguments) throws Exception {
        frames();
        locks();
        settle();
        // Objects move, and leave stale copies behind.
        if (Boolean.getBoolean("collect")) System.gc();
        // A second kind of Shape undoes the code that counted on there being one.
        Class.forName("Threads$Square");
        for (int round = 0; round < WARM; round++) spin(10);
        start("busy", () -> spin(-1));
        Thread.sleep(300);
        System.out.println("ready");
        System.in.read();
    }
}
