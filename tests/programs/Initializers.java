import java.util.concurrent.CountDownLatch;

/** Deadlocks that jstack does not find: of two class initializers, and of a thread that wakes from Object.wait. */
public class Initializers {
    static final CountDownLatch bothStarted = new CountDownLatch(2);

    static void meet() {
        bothStarted.countDown();
        try {
            bothStarted.await();
        } catch (InterruptedException ignored) {
        }
    }

    static class Left { static { meet(); Right.touch(); } static void touch() {} }
    static class Right { static { meet(); Left.touch(); } static void touch() {} }

    static void waitHolding(Object outer, Object inner) {
        synchronized (outer) {
            synchronized (inner) {
                try {
                    inner.wait();
                } catch (InterruptedException ignored) {
                }
            }
        }
    }

    static void notifyThenLock(Object outer, Object inner) {
        synchronized (inner) {
            inner.notify();
            synchronized (outer) {
                System.out.println("unreachable");
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        new Thread(() -> Left.touch(), "left").start();
        new Thread(() -> Right.touch(), "right\n\u001b[2J\tat Fake.frame(Fake.java:1)").start();
        Object outer = new Object(), inner = new Object();
        Thread waiter = new Thread(() -> waitHolding(outer, inner), "waiter");
        waiter.start();
        while (waiter.getState() != Thread.State.WAITING) Thread.sleep(5);
        new Thread(() -> notifyThenLock(outer, inner), "notifier").start();
        bothStarted.await();
        Thread.sleep(500);
        System.out.println("ready");
        System.in.read();
    }
}
