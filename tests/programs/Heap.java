import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;

/** Holds objects of each shape in each way. -Dorders and -Dlinks say how many of the first two kinds. */
public class Heap {
    static class Cache {
        static final Map<Integer, Order> entries = new HashMap<>();
    }

    static class Order {
        static final int NOTE = Integer.getInteger("note", 8);
        final long id;
        final byte[] note;

        Order(int id) {
            this.id = id;
            note = new byte[NOTE + id % 32];
        }
    }

    static class Link { Link next; }

    static class Base { int shadowed = 1; Object first = "base"; }

    static class Sample extends Base {
        static int counter = 42;
        static String label = "statics";
        int shadowed = 2;
        boolean yes = true;
        byte tiny = -3;
        char letter = '\u00e9';
        short small = -300;
        long big = -5000000000L;
        float quarter = 0.25f;
        double half = -0.5;
        String latin = "Gr\u00f6\u00dfe", wide = "\u65e5\u672c\u001b[31m";
        Object boxed = Long.valueOf(1234567890123L), nothing;
        short[] shorts = {1, -2, 3};
        double[] doubles = {1.5, -2.5};
        Object[][] nested = {{this, null}, {}};
    }

    /** Held only by a frame, softly, weakly, or not at all. */
    static class Local { final long[] load = new long[Integer.getInteger("local", 1000)]; }
    static class Soft {}
    static class Weak {}
    static class Dropped { int a, b, c; }

    /** Loaded by a loader of its own, which only an instance keeps alive. */
    public static class Plugin { public Plugin() {} }

    static Link chain;
    static Sample sample = new Sample();
    static List<Object> queue = new LinkedList<>();
    static Object[] humongous = new Object[700000];
    static Object soft, weak, plugin;
    static volatile Object sink;
    static int hash;

    static void hold(CountDownLatch started) {
        Local local = new Local();
        try {
            synchronized (sample) {
                started.countDown();
                Thread.sleep(Long.MAX_VALUE);
            }
        } catch (InterruptedException error) {
            sink = local;
        }
    }

    static void fill() throws Exception {
        for (int id = 0; id < Integer.getInteger("orders", 40000); id++) {
            Cache.entries.put(id, new Order(id));
            sink = new Dropped();
        }
        for (int count = Integer.getInteger("links", 50000); count > 0; count--) {
            Link link = new Link();
            link.next = chain;
            chain = link;
        }
        for (int count = Integer.getInteger("queued", 1000); count > 0; count--) queue.add(new Base());
        humongous[humongous.length - 1] = new Base();
        URL classes = Heap.class.getProtectionDomain().getCodeSource().getLocation();
        plugin = new URLClassLoader(new URL[] {classes}, null).loadClass("Heap$Plugin").getConstructor().newInstance();
        if (Boolean.getBoolean("collect")) System.gc();
        soft = new SoftReference<>(new Soft());
        weak = new WeakReference<>(new Weak());
        sink = null;
    }

    public static void main(String[] arguments) throws Exception {
        fill();
        hash = System.identityHashCode(Cache.entries);
        CountDownLatch started = new CountDownLatch(1);
        new Thread(() -> hold(started), "holder").start();
        started.await();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
