# How task.sh holds a task to its timeout, with or without a server.

# Runs in the background. $1 is the limit in hundredths of a second, until the server writes another.
rota_keep_time() {
    rota_limit=$1
    rota_clock
    rota_from=$rota_now
    while :; do
        [ ! -s /rota/timeout ] || read -r rota_limit </rota/timeout
        rota_clock
        rota_left=$((rota_from + rota_limit - rota_now))
        if [ $rota_left -gt 500 ]; then sleep 5
        elif [ $rota_left -gt 100 ]; then sleep 1
        elif [ $rota_left -gt 0 ]; then rota_nap
        else break; fi
    done
    : >/rota/late
    kill -TERM $$
}
