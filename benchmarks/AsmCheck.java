import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Collections;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.util.CheckClassAdapter;

/** Verifies each class of a jar or jmod with the class hierarchy, as ASM's own main does, and names the faulty ones. */
public class AsmCheck {
    public static void main(String[] arguments) throws Exception {
        try (ZipFile archive = new ZipFile(arguments[0])) {
            for (ZipEntry entry : Collections.list(archive.entries())) {
                if (entry.getName().endsWith(".class")) {
                    StringWriter faults = new StringWriter();
                    ClassReader reader = new ClassReader(archive.getInputStream(entry).readAllBytes());
                    CheckClassAdapter.verify(reader, false, new PrintWriter(faults));
                    if (faults.getBuffer().length() > 0) {
                        System.out.println(entry.getName() + ": " + faults.toString().lines().findFirst().get());
                    }
                }
            }
        }
    }
}
