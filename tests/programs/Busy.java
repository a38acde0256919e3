import java.util.concurrent.CountDownLatch;

/** Threads that never rest, so that a dump stops them anywhere. Each stack is run, first, second and so on, in order. */
public class Busy {
    interface Step { long fourth(long value); }
    static class Copy implements Step {
        final int[] cells = new int[64];
        public long fourth(long value) { System.arraycopy(cells, 0, cells, 32, (int) value & 31); return value + 1; }
    }
    static class Clock implements Step { public long fourth(long value) { return value + (System.nanoTime() & 1); } }
    static class Sum implements Step { public long fourth(long value) { return fifth(value) + 3; } }

    static final CountDownLatch allStarted = new CountDownLatch(1);
    static volatile long sink;

    static long fifth(long value) { return value * 31; }
    static long third(Step step, long value) { return step.fourth(value) + 1; }
    static long second(Step step, long value) { return third(step, value) + third(step, value + 1); }
    static long first(Step step, long value) { return second(step, value) + 1; }

    static class Worker extends Thread {
        final Step[] steps = { new Copy(), new Clock(), new Sum(), new Sum() };
        final long rounds;
        Worker(String name, long rounds) { super(name); this.rounds = rounds; }
        public void run() {
            try {
                if (rounds < 0) allStarted.await();
            } catch (InterruptedException ignored) {
            }
            for (long round = 0; round != rounds; round++) sink = first(steps[(int) round & 3], round);
        }
    }

    public static void main(String[] arguments) throws Exception {
        new Worker("warm", 200000).run();
        int count = Integer.getInteger("threads", 16);
        for (int number = 0; number < count; number++) new Worker("busy-" + number, -1).start();
        System.out.println("ready");
        allStarted.countDown();
        System.in.read();
    }
}
