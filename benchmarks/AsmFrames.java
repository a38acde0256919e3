import java.io.BufferedWriter;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Prints every stack map frame of a jar or jmod as JSON Lines. ASM does not tell extended kinds from short ones. */
public class AsmFrames extends ClassReader {
    private static final String[] KINDS = {"full", "append", "chop", "same", "same_locals_1_stack_item"};
    private static final String[] TYPES = {"top", "int", "float", "double", "long", "null", "uninitialized_this"};

    private final Map<Label, Integer> pcs = new IdentityHashMap<>();

    AsmFrames(byte[] data) {
        super(data);
    }

    public static void main(String[] arguments) throws Exception {
        PrintWriter out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(System.out, "UTF-8"), 1 << 16));
        try (ZipFile archive = new ZipFile(arguments[0])) {
            for (ZipEntry entry : java.util.Collections.list(archive.entries())) {
                if (entry.getName().endsWith(".class")) {
                    new AsmFrames(archive.getInputStream(entry).readAllBytes()).print(out);
                }
            }
        }
        out.flush();
    }

    @Override
    protected Label readLabel(int pc, Label[] labels) {
        Label label = super.readLabel(pc, labels);
        pcs.put(label, pc);
        return label;
    }

    private void print(PrintWriter out) {
        accept(new ClassVisitor(Opcodes.ASM9) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String descriptor, String generic, String[] thrown) {
                return new MethodVisitor(Opcodes.ASM9) {
                    private Label here;

                    @Override
                    public void visitLabel(Label label) {
                        here = label;
                    }

                    @Override
                    public void visitFrame(int kind, int localCount, Object[] locals, int stackCount, Object[] stack) {
                        StringBuilder row = new StringBuilder("{\"class\":\"").append(getClassName());
                        row.append("\",\"method\":\"").append(name).append("\",\"signature\":\"").append(descriptor);
                        row.append("\",\"pc\":").append(pcs.get(here)).append(",\"kind\":\"").append(KINDS[kind]);
                        appendTypes(row.append("\",\"locals\":["), kind == Opcodes.F_CHOP ? 0 : localCount, locals);
                        appendTypes(row.append("],\"stack\":["), stackCount, stack);
                        out.println(row.append("]}"));
                    }
                };
            }
        }, SKIP_DEBUG);
    }

    private void appendTypes(StringBuilder row, int count, Object[] types) {
        for (int index = 0; index < count; index++) {
            row.append(index > 0 ? ",\"" : "\"");
            if (types[index] instanceof Integer tag) {
                row.append(TYPES[tag]);
            } else if (types[index] instanceof Label label) {
                row.append("uninitialized:").append(pcs.get(label));
            } else {
                row.append("class:").append(types[index]);
            }
            row.append('"');
        }
    }
}
