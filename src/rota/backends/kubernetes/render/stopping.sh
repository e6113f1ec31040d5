# How task.sh finds a task's processes, and decides which get SIGTERM and when.

# Sets rota_name, rota_parent, rota_ticks and rota_handles for process $1. Fails if it has ended.
rota_inspect() {
    rota_stat=
    { while IFS= read -r rota_line; do rota_stat=$rota_stat$rota_line; done <"/proc/$1/stat"; } 2>/dev/null
    [ -n "$rota_stat" ] || return 1
    rota_name=${rota_stat#*\(}
    rota_name=${rota_name%\) *}
    set -- ${rota_stat##*\) }
    rota_parent=$2 rota_ticks=$((${12} + ${13})) rota_handles=$((${32} >> 14 & 1))
    [ "$1" != Z ] || [ "${18}" -gt 1 ]
}

# Whether process $1 is in the list $2.
rota_among() { case " $2 " in *" $1 "*) ;; *) return 1 ;; esac; }

# Sets rota_pids to the task's processes. Where the container shares them with others, those are the ones that
# write to its log, that were seen before, or that descend from either.
rota_survivors() {
    rota_seen=$rota_pids rota_pids= rota_handlers=
    for rota_pid in /proc/[0-9]*; do
        rota_pid=${rota_pid#/proc/}
        rota_among "$rota_pid" "1 $$ $rota_copier $rota_masker $rota_sshd $rota_timer $rota_timekeeper" && continue
        rota_inspect "$rota_pid" && ! rota_among "$rota_parent" "$rota_masker $rota_timekeeper" || continue
        if [ $$ = 1 ] || rota_among "$rota_pid" "$rota_seen" || rota_among "$rota_parent" "$$ $rota_pids" ||
            [ "/proc/$rota_pid/fd/1" -ef /rota/pipe ] || [ "/proc/$rota_pid/fd/2" -ef /rota/pipe ]; then
            rota_pids="$rota_pids $rota_pid"
            eval "rota_parent_$rota_pid=$rota_parent"
            if [ $rota_handles = 1 ]; then rota_handlers="$rota_handlers $rota_pid"; fi
        fi
    done
    [ -n "$rota_pids" ]
}

# Sets rota_above to the ancestors of process $1, the furthest first.
rota_ancestors() {
    rota_above= rota_up=$1
    while eval "rota_up=\$rota_parent_$rota_up" && rota_among "$rota_up" "$rota_pids" &&
        ! rota_among "$rota_up" "$rota_above"; do
        rota_above="$rota_up $rota_above"
    done
}

# Whether an ancestor of process $1 is in the list $2.
rota_is_under() {
    rota_ancestors "$1"
    for rota_up in $rota_above; do rota_among "$rota_up" "$2" && return 0; done
    return 1
}

rota_is_shell() {
    rota_exe=$(readlink "/proc/$1/exe" 2>/dev/null)
    rota_among "${rota_exe##*/}" "sh bash dash ash zsh ksh ksh93 mksh busybox"
}

# Whether the input of process $1 is a pipe that another in the list $2 writes to.
rota_is_fed() {
    [ -p "/proc/$1/fd/0" ] || return 1
    for rota_writer in $2; do
        [ "$rota_writer" != "$1" ] || continue
        [ "/proc/$1/fd/0" -ef "/proc/$rota_writer/fd/1" ] && return 0
        [ "/proc/$1/fd/0" -ef "/proc/$rota_writer/fd/2" ] && return 0
    done
    return 1
}

# Sets rota_found to the topmost of the list $1 that may save on SIGTERM. Wrappers handle it only to pass it
# on, and PyTorch's data workers only to die of it.
rota_find_savers() {
    rota_able= rota_found=
    for rota_pid in $1; do
        rota_among "$rota_pid" "$rota_handlers" && rota_inspect "$rota_pid" || continue
        case $rota_name in
            torchrun | pt_elastic | timeout | uv | uvx | make | ssh | sshd | sshd-session | pt_data_worker) ;;
            *) rota_among "$rota_name" "$rota_mpiruns $rota_daemons" || rota_is_shell "$rota_pid" ||
                rota_able="$rota_able $rota_pid" ;;
        esac
    done
    for rota_pid in $rota_able; do
        rota_is_under "$rota_pid" "$rota_able" || rota_found="$rota_found $rota_pid"
    done
}

rota_freeze() {
    rota_among "$1" "$rota_frozen $rota_signalled" && return 0
    rota_frozen="$rota_frozen $1"
    kill -STOP "$1" 2>/dev/null
}

rota_terminate() {
    rota_signalled="$rota_signalled $1"
    kill -TERM "$1" 2>/dev/null
    kill -CONT "$1" 2>/dev/null
}

# Killed, a script above process $1 would run its traps too early. Left to run, it would go on to its next command.
rota_freeze_above() {
    rota_ancestors "$1"
    for rota_ancestor in $rota_above; do
        rota_among "$rota_ancestor" "$rota_frozen" && continue
        rota_inspect "$rota_ancestor" || continue
        rota_among "$rota_name" "torchrun pt_elastic" && rota_ranks="$rota_ranks $1:$rota_ancestor"
        rota_wchan=
        { read -r rota_wchan <"/proc/$rota_ancestor/wchan"; } 2>/dev/null
        if [ "$rota_wchan" = do_wait ] ||
            { rota_is_shell "$rota_ancestor" && ! rota_is_fed "$rota_ancestor" "$rota_pids"; }; then
            rota_freeze "$rota_ancestor"
        fi
    done
}

rota_ask_to_save() {
    rota_freeze_above "$1"
    rota_inspect "$1"
    eval "rota_ticks_$1=$rota_ticks"
    rota_savers="$rota_savers $1"
    rota_terminate "$1"
}

# A parent that has only waited for half the grace has not told the children that do the work.
rota_pass_down() {
    rota_idle= rota_below=
    for rota_pid in $rota_savers; do
        rota_inspect "$rota_pid" && [ $((rota_ticks - rota_ticks_$rota_pid)) -lt $((rota_elapsed / 20)) ] &&
            rota_idle="$rota_idle $rota_pid"
    done
    for rota_pid in $rota_pids; do
        rota_among "$rota_pid" "$rota_signalled" && continue
        rota_is_under "$rota_pid" "$rota_idle" && rota_below="$rota_below $rota_pid"
    done
    rota_find_savers "$rota_below"
    for rota_saver in $rota_found; do rota_ask_to_save "$rota_saver"; done
}

# The reader of a pipe is spared while the pipe has a writer, and for a second more.
rota_stop_the_rest() {
    for rota_pid in $rota_waiting; do
        # Its ancestors go first, or a script could see it end and go on.
        rota_ancestors "$rota_pid"
        for rota_next in $rota_above $rota_pid; do
            rota_among "$rota_next" "$rota_signalled $rota_readers" && continue
            if [ -p "/proc/$rota_next/fd/0" ] && ! rota_among "$rota_next" "$rota_frozen"; then
                rota_readers="$rota_readers $rota_next"
                eval "rota_fed_$rota_next=$rota_elapsed"
            else
                rota_terminate "$rota_next"
            fi
        done
    done
    for rota_pid in $rota_readers; do
        rota_among "$rota_pid" "$rota_pids" && ! rota_among "$rota_pid" "$rota_signalled" || continue
        if rota_is_fed "$rota_pid" "$rota_pids"; then
            eval "rota_fed_$rota_pid=$rota_elapsed"
        elif [ $((rota_elapsed - rota_fed_$rota_pid)) -ge 100 ]; then
            rota_terminate "$rota_pid"
        fi
    done
}

# Sets rota_now, in hundredths of a second.
rota_clock() {
    read -r rota_now rota_line </proc/uptime
    rota_now=$((${rota_now%.*} * 100 + 1${rota_now#*.} - 100))
}

# Sends SIGTERM to those whose turn it is, as stopping.py does for local tasks. The programs that handle it go
# first, alone, so that their workers and their `tee` outlive them.
rota_advance() {
    [ -n "$rota_since" ] || rota_begin_to_stop_ranks
    rota_clock
    rota_elapsed=$((rota_now - ${rota_since:=$rota_now})) rota_waiting=
    # torchrun would answer one rank's end by signalling the others, with their workers.
    for rota_rank in $rota_ranks; do
        rota_among "${rota_rank%:*}" "$rota_pids" || rota_freeze "${rota_rank#*:}"
    done
    # What runs under a signalled process is that process's to stop.
    for rota_pid in $rota_pids; do
        rota_among "$rota_pid" "$rota_signalled" || rota_is_under "$rota_pid" "$rota_signalled" ||
            rota_waiting="$rota_waiting $rota_pid"
    done
    rota_find_savers "$rota_waiting"
    for rota_saver in $rota_found; do
        rota_is_fed "$rota_saver" "$rota_found $rota_savers" || rota_ask_to_save "$rota_saver"
    done
    if [ -z "$rota_passed_down" ] && [ $rota_elapsed -ge $((${rota_grace%.*} * 50)) ]; then
        rota_passed_down=1
        rota_pass_down
    fi
    for rota_saver in $rota_savers; do rota_among "$rota_saver" "$rota_pids" && return 0; done
    rota_awaits_ranks || rota_stop_the_rest
}

# Runs $2 again and again, for $1 seconds or until the task has no processes.
rota_wait_at_most() {
    sleep "$1" &
    rota_timer=$!
    while rota_survivors; do
        "$2"
        kill -0 $rota_timer 2>/dev/null || break
        rota_nap
    done
    kill -KILL $rota_timer 2>/dev/null
    wait $rota_timer 2>/dev/null
}
