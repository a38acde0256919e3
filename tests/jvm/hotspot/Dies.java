import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import sun.misc.Unsafe;

/** Ends in the way that its argument names. */
public class Dies {
    Object reference = new long[8];

    static native void fault();

    static native void giveUp();

    static native void refuseMemory();

    static void fillHeap() {
        List<long[]> kept = new ArrayList<>();
        while (true) kept.add(new long[100_000]);
    }

    /** Points a field into the middle of an array, for -XX:+VerifyBeforeGC to find. */
    static void damageHeap() throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        Dies holder = new Dies();
        long offset = unsafe.objectFieldOffset(Dies.class.getDeclaredField("reference"));
        unsafe.putInt(holder, offset, unsafe.getInt(holder, offset) + 32);
        System.gc();
        System.out.println(holder);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[1]);
        switch (arguments[0]) {
            case "fault": fault(); break;
            case "fatal-error": giveUp(); break;
            case "guarantee": damageHeap(); break;
            case "heap": fillHeap(); break;
            case "native-memory": refuseMemory(); fillHeap(); break;
        }
    }
}
