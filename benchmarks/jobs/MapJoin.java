import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/**
 * The `lookup` workload as the thesis joins: a map-only job whose every task first builds a hash
 * map of the right table. Arguments: LEFT RIGHT OUTPUT. Prints the job's seconds.
 */
public class MapJoin extends Configured implements Tool {
  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new MapJoin(), args));
  }

  public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf());
    job.getConfiguration().set("right", args[1]);
    job.setMapperClass(Probe.class);
    job.setNumReduceTasks(0);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    long began = System.nanoTime();
    job.submit();
    while (!job.isComplete()) Thread.sleep(20);
    System.out.println((System.nanoTime() - began) / 1e9);
    return job.isSuccessful() ? 0 : 1;
  }

  public static class Probe extends Mapper<LongWritable, Text, NullWritable, Text> {
    final HashMap<String, String> parents = new HashMap<>();
    final Text row = new Text("parent_concept_id,level,concept_id,element_id");

    protected void setup(Context context) throws IOException, InterruptedException {
      Path right = new Path(context.getConfiguration().get("right"));
      InputStream bytes = right.getFileSystem(context.getConfiguration()).open(right);
      try (var lines = new BufferedReader(new InputStreamReader(bytes, StandardCharsets.UTF_8))) {
        for (String line = lines.readLine(); (line = lines.readLine()) != null; ) {
          String[] fields = line.split(",", 3);
          parents.put(fields[1], fields[2]);
        }
      }
      context.write(NullWritable.get(), row);
    }

    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      if (offset.get() == 0) return;
      String[] fields = line.toString().split(",", 4);
      row.set(parents.getOrDefault(fields[1], ",") + "," + fields[1] + "," + fields[2]);
      context.write(NullWritable.get(), row);
    }
  }
}
