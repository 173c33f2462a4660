package main

import (
	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/sagajet/sagajet/events"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Examples:

	eval "$(coordinator completion bash)"
	coordinator completion fish > ~/.config/fish/completions/coordinator.fish`
}

func (c *completionCmd) Run(e *env) error {
	script := map[string]string{
		"bash": "complete -o default -C coordinator coordinator",
		"zsh":  "autoload -U +X bashcompinit && bashcompinit && complete -o default -C coordinator coordinator",
		"fish": "complete -c coordinator -f -a '(env COMP_LINE=(commandline -cp) coordinator)'",
	}[c.Shell]
	if e.json {
		return e.printJSON(map[string]string{"shell": c.Shell, "script": script})
	}
	e.printf("%s", script)
	return nil
}

// completeIfAsked prints the candidates and exits, if a shell is asking.
func completeIfAsked(parser *kong.Kong) {
	var statuses []string
	for _, status := range events.Statuses() {
		statuses = append(statuses, string(status))
	}
	kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
		"file": complete.PredictFiles("*"), "dir": complete.PredictDirs("*"), "status": complete.PredictSet(statuses...),
	}))
}
