import java.lang.annotation.*;
import java.lang.invoke.*;
import java.util.*;
import java.util.function.*;

/** Has each attribute that HotSpot keeps, and each instruction that it rewrites. It waits for its input to end. */
public class Shapes {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Note { String value() default "none"; }

    @Retention(RetentionPolicy.RUNTIME)
    @Target(ElementType.TYPE_USE)
    @interface Typed {}

    sealed interface Shape permits Box, Dot { default int area() { return 0; } }

    @Note("box")
    record Box<T>(@Note int side, @Typed List<T> labels, T first, @Note @Typed String name) implements Shape {
        public int area() { return side * side; }
    }

    record Dot() implements Shape {}

    interface Sized { default int size() { return 1; } int weight(); }

    /** The VM adds an overpass for `weight`. */
    abstract static class Partial implements Sized {}

    /** It is loaded, but never linked. */
    static class Unlinked { String name = "unlinked"; int length() { return name.length(); } }

    /** It is defined once more under its own name, as a hidden class, and under a name that is no safe path. */
    public static class Twin {}

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static final long BIG = 1L << 40;
    static final String TEXT = "gr\u00f6\u00dfe \0 \"quoted\"\n";
    static final List<Object> kept = new ArrayList<>();
    @Note @Typed volatile Map<String, int[]> table = new HashMap<>();
    boolean z; byte b; char c; short s; int i; long j; float f; double d; Object a;

    double fields() {
        z = true; b = 1; c = 2; s = 3; i = 4; j = 5; f = 6; d = 7; a = TEXT;
        return (z ? b : 0) + c + s + i + j + f + d + a.hashCode();
    }

    static String constants() {
        Object[] all = {100000, BIG, 1.5f, 1e10f, Float.NaN, 1e-4, -0.0, 1234567.0, Double.MIN_VALUE, "", int[].class};
        return Arrays.toString(all);
    }

    static int switches(int key) {
        switch (key) { case -1: key += 1000; break; case 0: key = 7; break; case 1: key--; break; default: }
        switch (key) { case 7: return 1; case 999: return 2; default: }
        switch (key) { case 1: case 100: case 2000: case 30000: case 400000: case 5000000: return 3; default: }
        return new int[2][3].length + new char[1].length;
    }

    static <T extends Shape> int sum(@Note final List<T> shapes) throws IllegalStateException {
        int total = 0;
        for (T shape : shapes) {
            try { total += shape.area(); } catch (ArithmeticException error) { total = -1; } finally { total++; }
        }
        return total;
    }

    static int handles() throws Throwable {
        MethodType type = MethodType.methodType(int.class, int.class);
        int called = (int) MethodHandles.lookup().findStatic(Shapes.class, "switches", type).invokeExact(0);
        IntSupplier lambda = () -> called + 1;
        IntSupplier anonymous = new IntSupplier() { public int getAsInt() { return lambda.getAsInt(); } };
        return anonymous.getAsInt() + new Partial() { public int weight() { return super.size(); } }.weight();
    }

    static void defineTwins() throws Exception {
        byte[] twin = Shapes.class.getResourceAsStream("Shapes$Twin.class").readAllBytes();
        kept.add(Twin.class);
        kept.add(new Loader().define(twin));
        kept.add(MethodHandles.lookup().defineHiddenClass(twin, false).lookupClass());
        String renamed = new String(twin, "ISO-8859-1").replace("Shapes$Twin", "C:\\odd\\Twin");
        kept.add(new Loader().define(renamed.getBytes("ISO-8859-1")));
    }

    public static void main(String[] arguments) throws Throwable {
        kept.add(Class.forName("Shapes$Unlinked", false, Shapes.class.getClassLoader()));
        defineTwins();
        List<Shape> shapes = List.of(new Box<>(3, List.of("a"), "a", "three"), new Dot());
        long total = 0;
        for (int round = 0; round < 3000; round++) total += sum(shapes) + switches(round - 1);
        System.out.println(total + " " + new Shapes().fields() + constants() + handles() + shapes);
        System.in.read();
    }
}
