// Stand-in for `perfetto -c - --txt -o FILE --background[-wait]` with the source android.power. Its readings
// are synthetic: 0.6 W, and 2 W for each core that the runner keeps busy, with 2% of noise, every 100 ms.
// With the property lab.old_perfetto it refuses what Android 12's does, and has a battery gauge but no rails.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const struct {
  const char* name;
  double idle_watts, core_watts;
} kRails[] = {{"S2M_VDD_CPUCL2", 0.1, 1.7}, {"S1M_VDD_MIF", 0.5, 0.3}, {"L9S_GNSS_CORE", 0, 0}};
enum { kRailCount = 3 };
static const double kVolts = 4.1;  // as the stand-in dumpsys says

typedef struct {
  unsigned char bytes[512];
  size_t size;
} Message;

static void varint(Message* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) to->bytes[to->size++] = (value & 0x7f) | 0x80;
  to->bytes[to->size++] = value;
}

static void number(Message* to, int field, uint64_t value) {
  varint(to, field << 3);
  varint(to, value);
}

static void sized(Message* to, int field, const void* bytes, size_t size) {
  varint(to, field << 3 | 2);
  varint(to, size);
  memcpy(to->bytes + to->size, bytes, size);
  to->size += size;
}

static void write_packet(FILE* trace, double now, int field, const Message* content) {
  Message packet = {0}, framed = {0};
  number(&packet, 8, now * 1e9);
  sized(&packet, field, content->bytes, content->size);
  sized(&framed, 1, packet.bytes, packet.size);
  fwrite(framed.bytes, 1, framed.size, trace);
}

static double seconds(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) ? -1 : now.tv_sec + now.tv_nsec / 1e9;
}

// Since the last call. A launch leaves its runner's id beside the folder in which this program starts.
static double runner_cpu_seconds(void) {
  static double earlier;
  FILE* file = fopen("../pid.0", "r");
  int pid = 0;
  clockid_t clock;
  const int found = file && fscanf(file, "%d", &pid) == 1 && clock_getcpuclockid(pid, &clock) == 0;
  if (file) fclose(file);
  const double used = found ? seconds(clock) - earlier : 0;
  earlier += used;
  return used > 0 ? used : 0;
}

static volatile sig_atomic_t stopped;
static void stop(int signal) {
  stopped = signal;
}

static void record(FILE* trace, int has_rails) {
  double joules[kRailCount] = {9000, 7000, 1}, earlier = seconds(CLOCK_BOOTTIME);
  for (int first = 1; usleep(100000), !stopped; first = 0) {
    const double now = seconds(CLOCK_BOOTTIME), busy = runner_cpu_seconds();
    double drawn = 0;
    Message rails = {0}, battery = {0};
    for (int index = 0; index < kRailCount; ++index) {
      const double clean = kRails[index].idle_watts * (now - earlier) + kRails[index].core_watts * busy;
      const double step = clean * (0.965 + 0.07 * drand48());
      joules[index] += step;
      drawn += step;
      Message descriptor = {0}, data = {0};
      number(&descriptor, 1, index);
      sized(&descriptor, 2, kRails[index].name, strlen(kRails[index].name));
      if (first) sized(&rails, 1, descriptor.bytes, descriptor.size);
      number(&data, 1, index);
      number(&data, 2, now * 1e3);
      number(&data, 3, joules[index] * 1e6);
      sized(&rails, 2, data.bytes, data.size);
    }
    const double amperes = drawn / (now - earlier) / kVolts;
    number(&battery, 3, (int64_t)(amperes * (has_rails ? -1e6 : 1e3)));
    write_packet(trace, now, 38, &battery);
    if (has_rails) write_packet(trace, now, 40, &rails);
    earlier = now;
  }
}

static int refuse(const char* why) {
  fprintf(stderr, "%s\n", why);
  return 1;
}

int main(int count, char** words) {
  static char config[4096];
  const int old = access("/run/properties/lab.old_perfetto", F_OK) == 0;
  if (count != 7 || strcmp(words[3], "--txt") || !fread(config, 1, sizeof config - 1, stdin)) {
    return refuse("usage: perfetto -c - --txt -o FILE --background[-wait]");
  }
  if (old && strcmp(words[6], "--background")) return refuse("unrecognized option");
  if (old && strstr(config, "BATTERY_COUNTER_VOLTAGE")) return refuse("Unexpected value for enum field");
  if (!strstr(config, "android.power")) return refuse("no such data source");
  FILE* trace = strstr(words[5], "/data/local/tmp") ? NULL : fopen(words[5], "w");
  if (!trace) return refuse("Failed to open the trace: Permission denied");
  signal(SIGTERM, stop);
  const pid_t child = fork();
  if (child) return printf("%d\n", child) < 0;
  setsid();
  for (int stream = 0; stream < 3; ++stream) close(stream);
  record(trace, !old);
  return fclose(trace);
}
