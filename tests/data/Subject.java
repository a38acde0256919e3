import java.io.IOException;
import java.nio.ByteBuffer;

/** A JVM to read while it runs. Each letter on standard input is a command, and each is answered with a line. */
public class Subject {
    static byte[] onHeap;
    static volatile long sink;

    static void callee(Object argument) {}

    static void site(Object argument) {
        callee(argument);
    }

    static void call(Object argument) {
        for (int i = 0; i < 20_000; i++) site(argument);
    }

    /** The secrets are put together here, so that no class file holds them. */
    static byte[] backwards(String text) {
        return new StringBuilder(text).reverse().toString().getBytes();
    }

    static void serve(long onStack) throws IOException {
        for (int command = 'n'; command >= 0; command = System.in.read()) {
            call(command == 's' ? "a string" : command == 'i' ? (Object) 7 : null);
            System.out.println("done");
        }
        sink = onStack;
    }

    public static void main(String[] arguments) throws IOException {
        onHeap = backwards("paeh-eht-no-terces");
        serve(ByteBuffer.wrap(backwards("S7K-ECRT")).getLong() ^ 0x0101010101010101L);
    }
}
