# Functions that run on the device, under dash, bash, busybox ash and Android's mksh with toybox.
# The host sets LEASE (this run's lease folder), JOBS (its job folders), CACHE and TERM_S (the lease's term).

# The device's uptime is the lease's clock: hosts disagree on the time, and a phone's date jumps.
read_clock() {
  if [ -r /proc/uptime ]; then read -r NOW rest </proc/uptime; NOW=${NOW%.*}; else NOW=$(date +%s); fi
  read -r BOOT 2>/dev/null </proc/sys/kernel/random/boot_id || BOOT=unknown
}

# Sets LEFT to the seconds that lease $1 still has. Fails if it has no expiry.
time_left() {
  read -r expiry boot 2>/dev/null <"$1/expiry" || return 1
  case $expiry in '' | *[!0-9]*) return 1 ;; esac
  read_clock
  if [ "$boot" = "$BOOT" ]; then LEFT=$((expiry - NOW)); else LEFT=-1000; fi
}

# Overwrites without truncating, so that a reader never finds the file empty.
expire_in() { echo "$((NOW + $1)) $BOOT" 1<>"$LEASE/expiry"; }

renew() { time_left "$LEASE" && [ "$LEFT" -ge 0 ] && expire_in "$1"; }

# Starts a command in folder $1 as a process group that outlives the connection.
detach() (
  cd "$1" || exit
  shift
  trap '' HUP
  if command -v setsid >/dev/null; then set -- setsid "$@"; else set -m 2>/dev/null; fi
  "$@" </dev/null >/dev/null 2>&1 &
  echo $! >group
)

# Whether the group detached in folder $1 still runs. Its working folder tells it from a reused id.
is_running() {
  read -r group 2>/dev/null <"$1/group" || return 1
  if [ -d /proc/self ]; then [ "/proc/$group/cwd" -ef "$1" ]; else kill -0 "$group" 2>/dev/null; fi
}

# A group's id is not reused while it has members, so one whose leader is gone is safe to kill as well.
stop_group() {
  [ -e "$1/done" ] && return
  read -r group 2>/dev/null <"$1/group" || return 0
  if is_running "$1"; then
    kill -9 "$group"
  elif [ -d "/proc/$group/fd" ] && [ -e "/proc/$group/cwd" ] || [ "$LEFT" = -1000 ]; then
    return
  fi
  kill -9 "-$group"
  : >"$1/done"
} 2>/dev/null

stop_jobs() { for launch in "$JOBS"/launch.*; do stop_group "$launch"; done; }

# Stops the jobs, restores the settings (the last one first) and frees the device.
end_lease() {
  time_left "$LEASE"
  stop_jobs
  set --
  for undo in "$LEASE"/restore.*; do [ -f "$undo" ] && set -- "$undo" "$@"; done
  for undo; do sh "$undo" </dev/null >/dev/null 2>&1; done
  rm -rf "$JOBS" "$LEASE"
}

release() { time_left "$LEASE"; stop_group "$LEASE"; end_lease; }

# The keeper ends the lease of a holder that has gone silent. $2 is the holder's process, if it is here.
keep() {
  while time_left "$LEASE" && [ "$LEFT" -ge 0 ] && { [ -z "$2" ] || kill -0 "$2"; }; do sleep "$1"; done
  echo "0 ended" 1<>"$LEASE/expiry"
  end_lease
}

# Each contender announces itself in a folder of its own and then looks for others, so two never both win.
# Arguments: this library, the owner, the holder's address, a lease known to be dead, and keep's two.
take_lease() {
  umask 022
  [ -O "$LEASE" ] || mkdir "$LEASE" || return
  printf '%s\n' "$1" >"$LEASE/library" && printf '%s\n%s\n' "$2" "$3" >"$LEASE/owner" || return
  read_clock
  expire_in "$TERM_S" || return
  for other in "${LEASE%.*}".*; do
    [ "$other" != "$LEASE" ] && [ ! -L "$other" ] && time_left "$other" || continue
    if [ -O "$other" ] && { [ "$LEFT" -lt 0 ] || [ "$other" = "$4" ]; }; then
      (. "$other/library" && release)
    elif [ "$LEFT" -gt -10 ]; then # another user's scripts are never run: that lease's keeper ends it
      if [ -e "$other/group" ]; then echo "held $LEFT"; else echo "contended $LEFT"; fi
      printf '%s\n' "$other"
      cat "$other/owner"
      release
      return 0
    fi
  done
  mkdir -p "$JOBS" || { release; return 1; }
  is_running "$LEASE" || detach "$LEASE" sh -c '. ./library && keep "$@"' ptebench-keeper "$5" "$6"
  echo taken
}

print_holder() {
  for other in "${LEASE%.*}".*; do
    time_left "$other" && [ "$LEFT" -ge 0 ] && head -n 1 "$other/owner" && return
  done
}

# Starts launch $1 once, however often a retried call asks, after clearing away the launches before it.
start_launch() {
  for launch in "$JOBS"/launch.*; do
    [ "$launch" = "$1" ] || { stop_group "$launch"; rm -rf "$launch"; }
  done
  trap '' HUP
  if (set -C && : >"$1/started") 2>/dev/null; then detach "$1" sh launch.sh; else [ -e "$1/started" ]; fi
}

# Waits up to $2 seconds for launch $1, without polling: the launch ends the sleep when it is done.
await_launch() {
  if [ ! -e "$1/done" ]; then
    sleep "$2" >/dev/null 2>&1 &
    echo $! >"$1/sleeper.$$"
    [ -e "$1/done" ] && kill -9 $!
    wait $!
    : >"$1/sleeper.$$"
  fi 2>/dev/null
  [ -e "$1/done" ] || { ! is_running "$1" && { stop_group "$1"; true; }; }
}

report_launch() {
  echo finished
  for record in "$1"/status.* "$1"/pid.* "$1"/complete.*; do
    read -r value 2>/dev/null <"$record" && echo "${record##*/} $value"
  done
  return 0
}

if command -v sha256sum >/dev/null; then SHA256=sha256sum; else SHA256='shasum -a 256'; fi

# Prints the size and the hash of each regular file under the given folders. Links are not followed.
list_files() { find "$@" -type f -exec wc -c {} + -exec $SHA256 {} +; }

# Prints the cache's entries with their KiB, the least recently used first, then the free space.
survey_cache() {
  for entry in $(ls -tr "$CACHE"); do echo "entry $(cd "$CACHE" && du -sk "./$entry")"; done
  echo "space $(df -Pk "$CACHE" | tail -n 1)"
}

# Moves upload $1 to $2 if its hash is $3. After a lost reply the upload is in place already.
install_file() {
  if [ -e "$1" ]; then sum=$($SHA256 <"$1"); else sum=$($SHA256 <"$2"); fi
  if [ "${sum%% *}" != "$3" ]; then rm -f "$1"; return 1; fi
  [ ! -e "$1" ] || { mkdir -p "${2%/*}" && chmod 755 "$1" && mv -f "$1" "$2"; }
}
