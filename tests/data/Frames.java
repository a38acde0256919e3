// Has all seven kinds of frame and all nine verification types. Frames.class is from:
//     javac -encoding UTF-8 -g:none --release 17 Frames.java
public class Frames extends Exception {
    static final long WIDE = 1L << 40;

    Frames(boolean flag) {
        super(flag ? "nul\0" : "\uD83D\uDE00 lone \uD800");
    }

    static Object uninitialized(boolean flag) {
        return new Frames(!flag);
    }

    static Object nothing(boolean flag) {
        return java.util.Objects.equals(null, flag ? null : null);
    }

    double loop(int[] größen) {
        long total = 0;
        float scale = 2;
        for (int i = 0; i < größen.length; i++) {
            if (größen[i] > 0) total += größen[i];
        }
        int unset;
        double mean = total * scale;
        return mean > 0 ? mean : 0;
    }

    static int far(int n) {
        if (n > 0) {
            n += 1000; n += 1000; n += 1000; n += 1000; n += 1000; n += 1000;
            n += 1000; n += 1000; n += 1000; n += 1000; n += 1000; n += 1000;
        }
        try {
            n += 1000; n += 1000; n += 1000; n += 1000; n += 1000; n += 1000;
            n += 1000; n += 1000; n += 1000; n += 1000; n += 1000; n /= n;
        } catch (ArithmeticException e) {
            n = 0;
        }
        return n;
    }
}
