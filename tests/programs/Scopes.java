import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Has C2 compile code whose scopes hold each kind of value. It then crashes in an inlined method. */
public class Scopes {
    static class Pair {
        int left;
        Object right;
    }

    static class Point {
        final int x, y;

        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }
    }

    static Unsafe unsafe;
    static volatile int calls;

    /** A flag keeps this from being inlined, so that each call of it has a record. */
    static void opaque() {
        calls++;
    }

    static int inner(Object kept, int number) {
        opaque();
        return kept.hashCode() + number;
    }

    static int middle(Object lock, int number) {
        synchronized (lock) {
            return inner(lock, number) + 1;
        }
    }

    static double outer(Object lock, int number) {
        int small = -77;
        long big = -0x123456789abL;
        double real = 2.625;
        Object nothing = null;
        Pair pair = new Pair();
        pair.left = 4242;
        pair.right = lock;
        synchronized (pair) {
            number = middle(lock, number);
        }
        return number + small + big + real + pair.left + (nothing == pair.right ? 1 : 0);
    }

    /** From JDK 22 on, C2 does away with both objects, though it is not known which of them `point` is. */
    static int merged(int number, boolean other) {
        Point point = new Point(number, 1);
        if (other) {
            point = new Point(2, number);
        }
        if (number < 0) {
            return point.hashCode();
        }
        return point.x + point.y;
    }

    /** Its arguments don't all fit in registers. */
    static int many(Object a, Object b, Object c, Object d, Object e, Object f, Object g, Object h, Object i) {
        opaque();
        return a == i || b == h || c == g || d == f || e == null ? 1 : 0;
    }

    static int guarded(int[] numbers) {
        try {
            opaque();
            return numbers[2];
        } catch (RuntimeException caught) {
            return -1;
        }
    }

    static int load(long address) {
        return unsafe.getInt(address);
    }

    static int peek(long address) {
        return load(address) * 31;
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        long good = unsafe.allocateMemory(8);
        double sum = 0;
        for (int i = 0; i < 50000; i++) {
            sum += outer(field, i) + merged(i, i % 2 == 0) + peek(good);
            sum += many(field, field, field, field, field, field, field, field, field) + guarded(new int[3]);
        }
        // An agent hears of compiled methods on a thread of its own.
        Thread.sleep(500);
        System.out.println(sum + peek(0x12345000L));
    }
}
