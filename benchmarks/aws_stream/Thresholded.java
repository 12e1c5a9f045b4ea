import com.amazon.randomcutforest.config.TransformMethod;
import com.amazon.randomcutforest.parkservices.AnomalyDescriptor;
import com.amazon.randomcutforest.parkservices.ThresholdedRandomCutForest;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;

/**
 * AWS's ThresholdedRandomCutForest in one long-lived JVM, for stream_peer.py.
 *
 * <p>A request is three integers (shingle size, rows, columns) and the rows. The answer is each
 * row's score and anomaly grade, and the seconds taken. A shingle size of 0 means the builder's
 * defaults; any other also normalizes the columns.
 */
public class Thresholded {
    public static void main(String[] args) throws IOException {
        var in = new DataInputStream(new BufferedInputStream(System.in));
        var out = new DataOutputStream(new BufferedOutputStream(System.out));
        for (int shingle = in.readInt(); shingle >= 0; shingle = in.readInt()) {
            double[][] rows = new double[in.readInt()][in.readInt()];
            for (double[] row : rows) {
                for (int i = 0; i < row.length; i++) {
                    row[i] = in.readDouble();
                }
            }
            var builder = ThresholdedRandomCutForest.builder();
            builder.randomSeed(2026).dimensions(rows[0].length * Math.max(shingle, 1));
            if (shingle > 0) {
                builder.shingleSize(shingle).transformMethod(TransformMethod.NORMALIZE);
            }
            ThresholdedRandomCutForest forest = builder.build();
            double[] answer = new double[2 * rows.length + 1];
            long start = System.nanoTime();
            for (int i = 0; i < rows.length; i++) {
                AnomalyDescriptor result = forest.process(rows[i], i);
                answer[2 * i] = result.getRCFScore();
                answer[2 * i + 1] = result.getAnomalyGrade();
            }
            answer[2 * rows.length] = (System.nanoTime() - start) / 1e9;
            for (double value : answer) {
                out.writeDouble(value);
            }
            out.flush();
        }
    }
}
