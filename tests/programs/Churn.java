import java.net.URL;
import java.net.URLClassLoader;

/**
 * Never rests, and always holds the same number of Kept objects, or one more. -Dfull=true has it spend its time in full
 * collections, and -Dunload=true leaves dead objects of unloaded classes among the live ones.
 */
public class Churn {
    public static class Kept { final int[] load = new int[4]; }
    public static class Passing { public Passing() {} }

    static final Kept[] kept = new Kept[100000];
    static Object[] passing = new Object[kept.length / 100];

    static void unload() throws Exception {
        URL[] classes = {Churn.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int index = 0; index < kept.length; index++) {
            kept[index] = new Kept();
            if (index % 100 > 0) continue;
            Class<?> own = new URLClassLoader(classes, null).loadClass("Churn$Passing");
            passing[index / 100] = own.getConstructor().newInstance();
        }
        for (int round = 0; round < 4; round++) {
            System.gc();
            if (round == 1) passing = null;
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int index = 0; index < kept.length; index++) kept[index] = new Kept();
        if (Boolean.getBoolean("unload")) unload();
        System.out.println("ready");
        if (Boolean.getBoolean("unload")) Thread.sleep(Long.MAX_VALUE);
        for (int index = 0; ; index = (index + 7) % kept.length) {
            kept[index] = new Kept();
            if (index % 1000 == 0 && Boolean.getBoolean("full")) System.gc();
        }
    }
}
