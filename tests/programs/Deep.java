import java.util.concurrent.CountDownLatch;

/** Rests with -Dthreads=N threads, each -Dframes=N deep. With no frames given, each rests in a StackOverflowError. */
public class Deep {
    static final int FRAMES = Integer.getInteger("frames", Integer.MAX_VALUE);
    static final int THREADS = Integer.getInteger("threads", 1);
    static final CountDownLatch resting = new CountDownLatch(THREADS);
    static final int ROOM_TO_REST = 200;

    static int even(int depth) throws InterruptedException {
        if (depth >= FRAMES) rest();
        try {
            int unwound = odd(depth + 1);
            if (unwound == ROOM_TO_REST) rest();
            return unwound + 1;
        } catch (StackOverflowError error) {
            return 0;
        }
    }

    static int odd(int depth) throws InterruptedException {
        return even(depth + 1);
    }

    static void rest() throws InterruptedException {
        resting.countDown();
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void main(String[] arguments) throws Exception {
        for (int number = 0; number < THREADS; number++) {
            new Thread(() -> {
                try {
                    even(0);
                } catch (InterruptedException ignored) {
                }
            }, "deep-" + number).start();
        }
        resting.await();
        Thread.sleep(300);
        System.out.println("ready");
        System.in.read();
    }
}
