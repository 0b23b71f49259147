# shellcheck shell=dash
# Functions that run on the device, under dash, bash, busybox ash and Android's mksh with toybox.
# The host sets LEASE (this run's lease folder), JOBS (its job folders), CACHE and TERM_S (the lease's term).

# Prints a line as it is. Android's shell has no printf of its own, and its echo interprets backslashes.
if [ -n "$KSH_VERSION" ]; then put() { print -r -- "$1"; }; else put() { printf '%s\n' "$1"; }; fi

# The device's uptime is the lease's clock: hosts disagree on the time, and a phone's date jumps.
read_clock() {
  if [ -r /proc/uptime ]; then read -r NOW rest </proc/uptime; NOW=${NOW%.*}; else NOW=$(date +%s); fi
  read -r BOOT 2>/dev/null </proc/sys/kernel/random/boot_id || BOOT=unknown
}

# Sets LEFT to the seconds that lease $1 still has, and `boot` to the boot that it began in.
time_left() {
  read -r expiry boot 2>/dev/null <"$1/expiry" || return 1
  case $expiry in '' | *[!0-9]*) return 1 ;; esac
  read_clock
  if [ "$boot" = "$BOOT" ]; then LEFT=$((expiry - NOW)); else LEFT=-1000; fi
}

# Overwrites without truncating, so that a reader never finds the file empty.
expire_in() { echo "$((NOW + $1)) $BOOT" 1<>"$LEASE/expiry"; }

# A restart of adbd kills all that it ever started. What took the keeper took the launch, so the lease is lost.
renew() { time_left "$LEASE" && [ "$LEFT" -ge 0 ] && is_running "$LEASE" && expire_in "$1"; }

# Runs script $4, and meanwhile renews the lease and prints $1 every $2 seconds, at most $3 times.
ticking() {
  echo on >"$LEASE/ticking.$$" # a shell that is still starting may miss its signal
  (
    earlier=$!
    trap '[ "$!" = "$earlier" ] || kill -9 $!; exit' TERM
    count=$3
    while [ $((count -= 1)) -ge 0 ] && [ -s "$LEASE/ticking.$$" ]; do
      sleep "$2" >/dev/null &
      wait $! && renew $((2 * TERM_S)) && echo "$1" || exit
    done
  ) 2>/dev/null &
  (eval "$4")
  set -- $?
  true >"$LEASE/ticking.$$"
  kill $! 2>/dev/null
  wait $! 2>/dev/null
  return "$1"
}

# Starts a command in folder $1 as a process group that outlives the connection.
detach() (
  cd "$1" || exit
  shift
  trap '' HUP
  if command -v setsid >/dev/null; then
    # Android 11's setsid always forks, so only the group knows its id. Its output closes once that is written.
    : "$(setsid sh -c 'echo $$ >group; exec "$@" >/dev/null' sh "$@" </dev/null 2>/dev/null &)"
  else
    set -m 2>/dev/null
    "$@" </dev/null >/dev/null 2>&1 &
    echo $! >group
  fi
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
  elif [ -e "/proc/$group/cwd" ] || [ "$boot" != "$BOOT" ]; then
    return 0
  fi
  kill -9 "-$group"
  true >"$1/done"
} 2>/dev/null

stop_jobs() { for launch in "$JOBS"/launch.*; do stop_group "$launch"; done; }

# Stops the jobs, and restores the settings, the last one first.
undo_all() {
  time_left "$LEASE"
  stop_jobs
  set --
  for undo in "$LEASE"/restore.*; do [ -f "$undo" ] && set -- "$undo" "$@"; done
  for undo; do sh "$undo" </dev/null >/dev/null 2>&1; done
}

# The keeper goes last, so that it finishes the work if this is cut short.
release() {
  trap '' HUP PIPE
  undo_all
  stop_group "$LEASE"
  rm -rf "$JOBS" "$LEASE"
}

# The keeper ends the lease of a holder that has gone silent. $1 is the holder's process, if it is here.
keep() {
  while time_left "$LEASE" && [ "$LEFT" -ge 0 ]; do
    if [ -n "$1" ]; then
      kill -0 "$1" || break
      sleep 1
    else
      sleep $((1 + (LEFT < TERM_S ? LEFT : TERM_S))) # no renewal makes the lease end sooner than that
    fi
  done
  echo "0 $boot" 1<>"$LEASE/expiry"
  undo_all
  rm -rf "$JOBS" "$LEASE"
}

announce() (
  umask 022
  { [ -O "$LEASE" ] || mkdir "$LEASE"; } && put "$1" >"$LEASE/library" &&
    { put "$2" && put "$3"; } >"$LEASE/owner" && read_clock && expire_in "$TERM_S"
)

# Each contender announces itself in a folder of its own and then looks for others, so two never both win.
# Arguments: this library, the owner, the holder's address, a lease known to be dead, and keep's own.
take_lease() {
  trap '' HUP PIPE
  announce "$@" || { release; return 1; }
  for other in "${LEASE%.*}".*; do
    if [ "$other" = "$LEASE" ] || [ -L "$other" ] || ! time_left "$other"; then continue; fi
    if [ -O "$other" ] && { [ "$LEFT" -lt 0 ] || [ "$other" = "$4" ]; }; then
      # shellcheck source=/dev/null
      (. "$other/library" && { stop_group "$LEASE"; release; })
    elif [ "$LEFT" -gt -10 ]; then # another user's scripts are never run: that lease's keeper ends it
      if [ -e "$other/group" ]; then echo held; else echo contended; fi
      put "$other"
      cat "$other/owner"
      release
      return 0
    fi
  done
  mkdir -p "$JOBS" "$CACHE" || { release; return 1; }
  is_running "$LEASE" || detach "$LEASE" sh -c '. ./library && keep "$@"' ptebench-keeper "$5"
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
    true >"$1/sleeper.$$"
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
# shellcheck disable=SC2086
list_files() { find "$@" -type f -exec wc -c {} + -exec $SHA256 {} +; }

# Prints the cache's entries with their KiB, the least recently used first, then the free space.
survey_cache() {
  cd "$CACHE" || return
  entries=$(ls -tr)
  # shellcheck disable=SC2086
  [ -z "$entries" ] || du -sk -- $entries
  df -Pk .
}

prepare_uploads() { chmod 755 ./*.part; sums=$($SHA256 ./*.part); }

# Moves upload $1 to $2 if $sums gives it the hash $3. After a lost reply the upload is in place already.
install_file() {
  case $sums in
    *"$3  ./$1.part"*) mv -f "$1.part" "$2" ;;
    *) [ ! -e "$1.part" ] && sum=$($SHA256 <"$2") && [ "${sum%% *}" = "$3" ] ;;
  esac
}

# Whether $1 is a folder named by $2 hexadecimal digits, as ours are. `workdir` may hold the user's files too.
is_ours() {
  set -- "$1" "$2" "${1##*/}"
  case $3 in *[!0-9a-f]*) return 1 ;; esac
  [ "${#3}" = "$2" ] && [ -d "$1" ] && [ ! -L "$1" ]
}

# A restart ends a lease without its keeper, and leaves the job folders.
sweep_jobs() {
  for old in "${JOBS%/*}"/*; do
    [ "$old" != "$JOBS" ] && is_ours "$old" 16 && find "$old" -maxdepth 0 -mtime +1 -exec rm -rf {} +
  done 2>/dev/null
}

# Prints the KiB of each folder that it removes.
remove_all() {
  for old in "$CACHE"/*; do if is_ours "$old" 64; then du -sk "$old" && rm -rf "$old" || return; fi; done
  for old in "${JOBS%/*}"/*; do if is_ours "$old" 16; then du -sk "$old" && rm -rf "$old" || return; fi; done
  rmdir "$CACHE" "${JOBS%/*}" "${CACHE%/*}" 2>/dev/null
  return 0
}
