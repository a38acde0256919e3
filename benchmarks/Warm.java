import java.io.Writer;
import java.util.spi.ToolProvider;
import java.io.PrintWriter;

/** Warms a JVM by running a JDK tool so many times, says so, and waits to be dumped. */
public class Warm {
    public static void main(String[] arguments) throws Exception {
        PrintWriter quiet = new PrintWriter(Writer.nullWriter());
        String[] toolArguments = java.util.Arrays.copyOfRange(arguments, 2, arguments.length);
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
            ToolProvider.findFirst(arguments[1]).orElseThrow().run(quiet, quiet, toolArguments);
        }
        System.out.println("warm");
        System.in.read();
    }
}
