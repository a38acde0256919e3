import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Warms up until its standard input ends, and then reads a wild address in a compiled method. */
public class Crash {
    interface Shape { int sides(); }
    static class Circle implements Shape { public int sides() { return 0; } }
    static class Tri implements Shape { public int sides() { return 3; } }
    static class Square implements Shape { public int sides() { return 4; } }

    static Unsafe unsafe;

    static int peek(long address) { return unsafe.getInt(address) + 1; }
    static int one(Shape shape) { return shape.sides(); }
    static int two(Shape shape) { return shape.sides(); }
    static int three(Shape shape) { return shape.sides(); }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        Shape[] shapes = { new Circle(), new Tri(), new Square() };
        long good = unsafe.allocateMemory(8), sum = 0;
        for (int i = 0; i < 200000; i++) {
            sum += peek(good) + one(shapes[0]) + two(shapes[i % 2]) + three(shapes[i % 3]);
        }
        System.out.println("ready");
        System.in.read();
        System.out.println(sum + peek(0x12345000L));
    }
}
