import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;

/** Collects twice, keeps jcmd's answer and a copy of its hsperfdata file under the file's own name, and rests. */
public class Counted {
    public static void main(String[] arguments) throws Exception {
        System.gc();
        System.gc();
        String pid = Long.toString(ProcessHandle.current().pid());
        String jcmd = System.getProperty("java.home") + "/bin/jcmd";
        ProcessBuilder print = new ProcessBuilder(jcmd, "-J-XX:TieredStopAtLevel=1", pid, "PerfCounter.print");
        print.redirectOutput(new File("jcmd.txt")).start().waitFor();
        Path copies = Files.createDirectory(Path.of("copies"));
        Files.copy(Path.of("/tmp/hsperfdata_" + System.getProperty("user.name"), pid), copies.resolve(pid));
        System.out.println("ready");
        System.in.read();
    }
}
