import java.io.*;
import java.nio.file.Files;
import java.util.*;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.util.LineReader;

/**
 * A reference for `mapside stream`: Hadoop reads, partitions, sorts, combines and writes, and this
 * class only pipes its records through the commands.
 */
public class Pipes {
  public static void main(String[] args) throws Exception {
    JobConf job = new JobConf(Pipes.class);
    job.set("pipes.folder", Files.createTempDirectory("work").toRealPath().toString());
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    job.setMapperClass(Map.class);
    for (int i = 0; i < args.length; i += 2) {
      String value = args[i + 1];
      String[] pair = value.split("=", 2);
      job.set("pipes" + args[i], value);
      switch (args[i]) {
        case "-D" -> job.set(pair[0], pair[1]);
        case "-cmdenv" -> job.set(pair[0], pair[1]);
        case "-input" -> FileInputFormat.addInputPaths(job, value);
        case "-output" -> FileOutputFormat.setOutputPath(job, new Path(value));
        case "-numReduceTasks" -> job.setNumReduceTasks(Integer.parseInt(value));
        case "-partitioner" -> job.set("mapred.partitioner.class", value);
        case "-combiner" -> job.setCombinerClass(Combine.class);
        case "-reducer" -> job.setReducerClass(Reduce.class);
        case "-files" -> ship(value, job.get("pipes.folder"));
        default -> {}
      }
    }
    if ("NONE".equals(job.get("pipes-reducer"))) job.setNumReduceTasks(0);
    RunningJob running = new JobClient(job).submitJob(job);
    while (!running.isComplete()) Thread.sleep(10);
    System.exit(running.isSuccessful() ? 0 : 1);
  }

  static void ship(String files, String folder) throws IOException {
    for (String file : files.split(",")) {
      String[] names = file.split("#");
      File copy = new File(folder, names[names.length - 1]);
      Files.copy(new File(names[0]).toPath(), copy.toPath());
      copy.setExecutable(true);
    }
  }

  abstract static class Piped extends MapReduceBase {
    final String role, side;
    JobConf job;
    Process process;
    OutputStream input;
    Thread listener;

    Piped(String role, String side) {
      this.role = role;
      this.side = side;
    }

    @Override
    public void configure(JobConf job) {
      this.job = job;
    }

    OutputStream input(OutputCollector<Text, Text> output) throws IOException {
      if (process != null) return input;
      List<String> command = new ArrayList<>();
      Pattern.compile("'([^']*)'|(\\S+)").matcher(job.get("pipes-" + role)).results()
          .forEach(word -> command.add(word.group(word.group(1) == null ? 2 : 1)));
      File own = new File(job.get("pipes.folder"), command.get(0));
      if (own.exists()) command.set(0, own.getPath());
      ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
      job.forEach(entry -> builder.environment().put(entry.getKey().replaceAll("\\W", "_"), entry.getValue()));
      process = builder.start();
      listener = new Thread(() -> collect(output));
      listener.start();
      return input = new BufferedOutputStream(process.getOutputStream(), 1 << 17);
    }

    void collect(OutputCollector<Text, Text> output) {
      char separator = job.get("stream." + side + ".output.field.separator", "\t").charAt(0);
      int fields = job.getInt("stream.num." + side + ".output.key.fields", 1);
      Text line = new Text(), key = new Text(), value = new Text();
      try (LineReader lines = new LineReader(process.getInputStream(), 1 << 17)) {
        while (lines.readLine(line) > 0) {
          byte[] bytes = line.getBytes();
          int size = line.getLength(), cut = 0, seen = 0;
          while (cut < size && (bytes[cut] != separator || ++seen < fields)) cut++;
          key.set(bytes, 0, cut);
          value.set(bytes, Math.min(cut + 1, size), Math.max(size - cut - 1, 0));
          output.collect(key, value);
        }
      } catch (IOException error) {
        error.printStackTrace();
        System.exit(1);
      }
    }

    @Override
    public void close() throws IOException {
      if (process == null) return;
      input.close();
      try {
        listener.join();
        if (process.waitFor() != 0) throw new IOException("the " + role + " failed");
      } catch (InterruptedException error) {
        throw new IOException(error);
      }
    }
  }

  public static class Map extends Piped implements Mapper<LongWritable, Text, Text, Text> {
    public Map() {
      super("mapper", "map");
    }

    public void map(LongWritable offset, Text line, OutputCollector<Text, Text> output, Reporter reporter)
        throws IOException {
      input(output).write(line.getBytes(), 0, line.getLength());
      input.write('\n');
    }
  }

  public static class Reduce extends Piped implements Reducer<Text, Text, Text, Text> {
    char separator;

    public Reduce() {
      this("reducer");
    }

    Reduce(String role) {
      super(role, "reduce");
    }

    @Override
    public void configure(JobConf job) {
      super.configure(job);
      separator = job.get("stream.reduce.input.field.separator", "\t").charAt(0);
    }

    public void reduce(Text key, Iterator<Text> values, OutputCollector<Text, Text> output, Reporter reporter)
        throws IOException {
      while (values.hasNext()) {
        Text value = values.next();
        input(output).write(key.getBytes(), 0, key.getLength());
        input.write(separator);
        input.write(value.getBytes(), 0, value.getLength());
        input.write('\n');
      }
    }
  }

  public static class Combine extends Reduce {
    public Combine() {
      super("combiner");
    }
  }
}
