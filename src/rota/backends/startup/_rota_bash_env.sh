# Each bash of a task reads this file as its BASH_ENV, so that a script which replaces PYTHONPATH still starts
# its programs with Rota's folder, ROTA_PYTHONPATH. A command that names PYTHONPATH sees the script's own value.
# Errors and `set -x` are silenced, and `$_` is handed on as a last argument.
{ _rota_last=$_ _rota_own=; eval "_rota_own=\"${ROTA_BASH_ENV-}\""; } 2>/dev/null
if { [[ -r $_rota_own ]]; } 2>/dev/null; then . "$_rota_own"; fi
{
    # It runs before each command that may need it. $1 is the script's own.
    _rota_keep() {
        local - IFS=$' \t\n'
        set +aeu -f
        if [[ $_rota_wrapped ]]; then
            [[ "$_rota_wrapped _rota_run " != *" ${FUNCNAME[1]} "* ]] || return 0
            unset -f $_rota_wrapped
            _rota_wrapped=
        fi
        if [[ $BASH_COMMAND == *PYTHONPATH* && $BASH_COMMAND != *ROTA_PYTHONPATH* ]]; then
            if [[ $PYTHONPATH == "$_rota_added" ]]; then
                [[ $_rota_was_set ]] && export PYTHONPATH="$_rota_given" || unset PYTHONPATH
            fi
            [[ -o posix ]] || _rota_wrap "$1"
        elif [[ $PYTHONPATH: != "$_rota_folder":* ]]; then
            [[ $_rota_is_read ]] || _rota_read_script
            if [[ $_rota_is_read == yes ]]; then
                [[ -o posix ]] || _rota_wrap "$1"
            else
                _rota_given=$PYTHONPATH _rota_was_set=${PYTHONPATH+yes}
                _rota_added=$_rota_folder${PYTHONPATH:+:$PYTHONPATH}
                export PYTHONPATH="$_rota_added"
            fi
        fi
        return 0
    }

    # No trap runs before the list of a `for` or the input of a loop is expanded. So where a script may use the
    # value there, the variable is never changed.
    _rota_read_script() {
        local _rota_text=$BASH_EXECUTION_STRING
        [[ $_rota_text || ! -f $_rota_script ]] || _rota_text=$(<"$_rota_script")
        case $_rota_text in
            *PYTHONPATH/* | *PYTHONPATH[\}\"]/* | *PYTHONPATH\}\"/* | *' in $PYTHONPATH'*) _rota_is_read=yes ;;
            *) _rota_is_read=no ;;
        esac
    }

    # Only a function sees the value of `PYTHONPATH=. python`. So until the next command, a function stands for
    # each word that is a program, since which word is the command's name is not known.
    _rota_wrap() {
        local _rota_word _rota_name
        case ${BASH_COMMAND%% *} in type | hash | echo | printf | export | local | for | '[' | '[[' | '(('*) return ;; esac
        [[ $BASH_COMMAND != 'command -'* ]] || return
        for _rota_word in $BASH_COMMAND; do
            _rota_word=${_rota_word//[\"\'\{\}]/}
            _rota_word=${_rota_word/%\[@\]/}
            _rota_name=${_rota_word%%/*}
            case $_rota_name in
                '$@' | '$*' | '$1') _rota_word=$1 ;;
                '~') _rota_word=$HOME${_rota_word:1} ;;
                '$'*[!A-Za-z0-9_]* | '$'[0-9]*) ;;
                '$'?*) _rota_word=${_rota_word#"$_rota_name"} _rota_name=${_rota_name:1}
                    _rota_word=${!_rota_name}$_rota_word ;;
            esac
            _rota_word=${_rota_word%% *}
            [[ $_rota_word != *[!A-Za-z0-9_./+-]* ]] && type -P -- "$_rota_word" &&
                [[ $(type -t -- "$_rota_word") == file ]] && _rota_wrapped+=" $_rota_word"
        done >/dev/null
        [[ $_rota_wrapped && " $BASH_COMMAND" == *" exec "* ]] && _rota_wrapped+=" exec"
        _rota_shell=$BASHPID
        for _rota_word in $_rota_wrapped; do
            eval "function $_rota_word { { local -; set +ax; } 2>/dev/null; _rota_run $_rota_word \"\$@\" && :; }"
        done
    }

    _rota_run() {
        local _rota_word _rota_words=() _rota_is_env=
        [[ ${PYTHONPATH-}: == "$_rota_folder":* ]] ||
            local -x PYTHONPATH="$_rota_folder${PYTHONPATH:+:$PYTHONPATH}" 2>/dev/null
        for _rota_word; do
            case $_rota_is_env,$_rota_word in
                *,env | */bin/env) _rota_is_env=1 ;;
                1,PYTHONPATH=?*) _rota_word=PYTHONPATH=$_rota_folder:${_rota_word#*=} ;;
                1,*=* | 1,-*) ;;
                *) _rota_is_env= ;;
            esac
            _rota_words+=("$_rota_word")
        done
        # A command in the background has its own process, whose pid the script takes for the program's.
        [[ $BASHPID == "$_rota_shell" || $1 == exec ]] || builtin exec "${_rota_words[@]}"
        command "${_rota_words[@]}"
    }

    # No other shell reads this file, so all that can be done for its script is to say what it loses.
    _rota_warn() {
        local - IFS=$' \t\n' _rota_word _rota_before= _rota_text
        set +aeu -f
        for _rota_word in ${BASH_COMMAND//[\"\']/}; do
            [[ $_rota_word != -* ]] || continue
            if [[ $_rota_word == *.sh && -f $_rota_word && $_rota_word != "$_rota_told" ]]; then
                case ${_rota_before##*/} in
                    sh | dash | ash | ksh | zsh) _rota_text='#!sh' ;;
                    '' | exec | nohup | env | : | *=*) read -r _rota_text <"$_rota_word" ;;
                    *) _rota_text= ;;
                esac
                if [[ $_rota_text == '#!'* && $_rota_text != *bash* ]] &&
                    { [[ ${PET_NNODES:-1} != 1 ]] || command grep -q CUDA_VISIBLE_DEVICES "$_rota_word"; } &&
                    [[ $(command sed -n '/^[^#]*PYTHONPATH=/{/[${]PYTHONPATH/!p;}' "$_rota_word") ]]
                then
                    _rota_told=$_rota_word
                    echo "rota: $_rota_word replaces PYTHONPATH and is not run by bash, so its Python may miss" \
                        "the job's other tasks or pick another job's GPU; run it with bash, or extend" \
                        'the variable: PYTHONPATH=src:$PYTHONPATH' >&97
                fi
            fi
            _rota_before=$_rota_word
        done
        return 0
    }

    _rota_told= _rota_folder=${ROTA_PYTHONPATH-} _rota_wrapped= _rota_added=: _rota_given=: _rota_is_read= _rota_script=$0
    [[ $0 == /* ]] || _rota_script=$PWD/$0
    if [[ $_rota_folder ]] && ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then
        # Functions and subshells inherit the trap only with -T, which would also hand them the script's own.
        set -T
        # Only `_rota_warn` needs standard error, which the script may have closed.
        trap '{ case $BASH_COMMAND in "set -"*T* | *functrace* | *extdebug*) ((_rota_traces = 1)) ;;
"trap "*RETURN* | "trap "*DEBUG*) [[ ${_rota_traces-} ]] || set +T ;; esac
[[ ${PYTHONPATH-}: == "${_rota_folder-}":* && ${_rota_wrapped:+PYTHONPATH}$BASH_COMMAND != *PYTHONPATH* ]] ||
_rota_keep "${1-}" "$_"; [[ $BASH_COMMAND != *.sh* ]]; } 2>/dev/null ||
{ _rota_warn "$_"; } 97>&2 2>/dev/null || { : "$_"; } 2>/dev/null' DEBUG
    fi
    : "$_rota_last"
} 2>/dev/null
