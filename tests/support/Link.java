import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Has the VM link each class of a zip, which verifies it and runs none of its code. The entries are named
 * FOLDER/CLASS.class, and the other classes come from the zips and jmods that follow. Prints a line for each entry:
 * its name and, after a tab, what was thrown.
 */
public class Link extends ClassLoader {
    private static final List<ZipFile> OTHERS = new ArrayList<>();
    private static final Map<String, byte[]> READ = new HashMap<>();

    private final String subject;
    private final byte[] data;

    Link(String subject, byte[] data) {
        this.subject = subject;
        this.data = data;
    }

    public static void main(String[] arguments) throws IOException {
        PrintStream out = new PrintStream(System.out, false, "UTF-8");
        for (int index = 1; index < arguments.length; index++) {
            OTHERS.add(new ZipFile(new File(arguments[index])));
        }
        try (ZipFile zip = new ZipFile(arguments[0])) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                String file = entry.getName();
                String name = file.substring(file.indexOf('/') + 1, file.lastIndexOf('.')).replace('/', '.');
                String thrown = "";
                try {
                    // HotSpot links a class before it gives out its fields.
                    new Link(name, read(zip, entry)).loadClass(name).getFields();
                } catch (LinkageError | ClassNotFoundException | SecurityException error) {
                    thrown = error.toString().replaceAll("[\\r\\n]", "\t");
                }
                out.print(file + "\t" + thrown + "\n");
            }
        }
        out.flush();
    }

    /** All classes but the JDK's are this loader's, so that those of one package can see each other. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) {
            return loaded;
        }
        byte[] bytes = name.equals(subject) ? data : READ.computeIfAbsent(name, Link::find);
        return bytes == null ? super.loadClass(name, resolve) : defineClass(name, bytes, 0, bytes.length);
    }

    private static byte[] find(String name) {
        for (ZipFile zip : OTHERS) {
            String root = zip.getName().endsWith(".jmod") ? "classes/" : "";
            ZipEntry entry = zip.getEntry(root + name.replace('.', '/') + ".class");
            if (entry != null) {
                return read(zip, entry);
            }
        }
        return null;
    }

    private static byte[] read(ZipFile zip, ZipEntry entry) {
        try (InputStream in = zip.getInputStream(entry)) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            byte[] buffer = new byte[8192];
            for (int count; (count = in.read(buffer)) > 0; ) {
                bytes.write(buffer, 0, count);
            }
            return bytes.toByteArray();
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }
}
