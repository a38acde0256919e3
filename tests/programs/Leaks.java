import java.lang.ref.SoftReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.*;
import java.util.concurrent.*;

/** Leaks in the usual ways. Each way holds 1,000 loads of 2,000 bytes, and so does the garbage. */
public class Leaks {
    static final int LOADS = 1000;

    static class Load { final byte[] bytes = new byte[2000]; }
    static class Session extends Load {}
    static class Bus { final List<Load> listeners = new ArrayList<>(); }

    /** Each loader's copy has a table of its own. */
    public static class Plugin { public static final long[] table = new long[LOADS * 250]; }

    static final Bus bus = new Bus();
    static final Map<Integer, Load> sorted = new TreeMap<>(), recent = new LinkedHashMap<>();
    static final Map<Integer, Load> concurrent = new ConcurrentHashMap<>();
    static final Map<Integer, Session> byId = new HashMap<>(), byUser = new HashMap<>();
    static final Queue<Load> backlog = new LinkedBlockingQueue<>();
    static final ThreadLocal<List<Load>> context = new ThreadLocal<>();
    static Object soft, plugin, virtual;
    static volatile Object sink;

    static List<Load> loads() {
        List<Load> loads = new ArrayList<>();
        while (loads.size() < LOADS) loads.add(new Load());
        return loads;
    }

    static void hold(Semaphore started) {
        List<Load> batch = loads();
        started.release();
        new Semaphore(0).acquireUninterruptibly();
        sink = batch;
    }

    static void fill() throws Exception {
        bus.listeners.addAll(loads());
        backlog.addAll(loads());
        context.set(loads());
        soft = new SoftReference<>(loads());
        for (int id = 0; id < LOADS; id++) {
            sorted.put(id, new Load());
            recent.put(id, new Load());
            concurrent.put(id, new Load());
            byId.put(id, new Session());
            byUser.put(-id, byId.get(id));
        }
        URL[] classes = {Leaks.class.getProtectionDomain().getCodeSource().getLocation()};
        plugin = new URLClassLoader(classes, null).loadClass("Leaks$Plugin").getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        fill();
        Semaphore started = new Semaphore(0);
        Runnable holding = () -> hold(started);
        new Thread(holding, "worker").start();
        started.acquire();
        if (Boolean.getBoolean("virtual")) {
            virtual = Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, holding);
            started.acquire();
            Thread.sleep(200);
        }
        if (!Boolean.getBoolean("nocollect")) System.gc();
        sink = loads();
        sink = null;
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
