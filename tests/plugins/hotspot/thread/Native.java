/** Dies in JNI, in the way that -Dway names. */
public class Native {
    static synchronized native void die(int way);

    static void place(int way) {
        die(way);
    }

    public static void main(String[] arguments) {
        System.load(System.getProperty("library"));
        new Thread(() -> place(Integer.getInteger("way")), "orders").start();
    }
}
