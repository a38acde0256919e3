/** Threads that never rest, so that a dump stops them anywhere. Each stack is run, first, second and so on, in order. */
public class Busy {
    interface Step { long fourth(long value); }
    static class Copy implements Step {
        final int[] cells = new int[64];
        public long fourth(long value) { System.arraycopy(cells, 0, cells, 32, (int) value & 31); return value + 1; }
    }
    static class Clock implements Step { public long fourth(long value) { return value + (System.nanoTime() & 1); } }
    static class Sum implements Step { public long fourth(long value) { return fifth(value) + 3; } }

    static volatile boolean resting;
    static volatile long sink;

    static long fifth(long value) { return value * 31; }
    static long third(Step step, long value) { return step.fourth(value) + 1; }
    static long second(Step step, long value) { return third(step, value) + third(step, value + 1); }
    static long first(Step step, long value) { return second(step, value) + 1; }

    static class Worker extends Thread {
        final Step[] steps = { new Copy(), new Clock(), new Sum(), new Sum() };
        Worker(String name) { super(name); }
        public void run() {
            for (long round = 0; !resting; round++) sink = first(steps[(int) round & 3], round);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Worker warm = new Worker("warm");
        warm.start();
        Thread.sleep(Integer.getInteger("warm", 500));
        int count = Integer.getInteger("threads", 40);
        for (int number = 0; number < count; number++) new Worker("busy-" + number).start();
        System.out.println("ready");
        System.in.read();
    }
}
