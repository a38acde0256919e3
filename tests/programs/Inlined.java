import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Crashes in a method that is inlined into two others, under a compiled caller and an interpreted one. */
public class Inlined {
    static Unsafe unsafe;

    static int peek(long address) {
        return unsafe.getInt(address) + 1;
    }

    static int header(long address) {
        return peek(address + 4) * 3;
    }

    static int parse(long address, int depth) {
        if (depth > 0) return parse(address, depth - 1) + 1;
        return header(address) + 7;
    }

    static void work() {
        long good = unsafe.allocateMemory(8), sum = 0;
        for (int round = 0; round < 30000; round++) sum += parse(good, round % 8);
        System.out.println(sum + parse(0x12345000L, 6));
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        new Thread(Inlined::work, "parser").start();
    }
}
