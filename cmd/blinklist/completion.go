package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completionTimeout keeps a shell from hanging on a cloud that is away.
const completionTimeout = 2 * time.Second

const (
	gatewayNames = "SELECT name FROM _gateways"
	jobNames     = "SELECT name FROM _jobs"
	labelPairs   = "SELECT DISTINCT label AS name FROM _gateways CROSS JOIN UNNEST(labels) AS l (label)"
)

// placeholders has what completes an argument, by its name in a command's usage line. NAME goes by the parent command too.
var placeholders = map[string]cobra.CompletionFunc{
	"JOB.sql": files("sql"), "SCENARIO.yaml": files("yaml", "yml"), "FILE": files(), "PATH": files(),
	"GATEWAY": names(gatewayNames), "gateway NAME": names(gatewayNames), "JOB": names(jobNames), "job NAME": names(jobNames),
	"token NAME":     names("SELECT name FROM _tokens WHERE state = 'active' AND created_at IS NOT NULL"),
	"history NUMBER": names("SELECT CAST(`number` AS STRING) AS name FROM _history"), "cluster NUMBER": words("2", "4", "8", "16", "32", "64"),
	"BATCH": names("SELECT name FROM _batches"), "VERSION": names("SELECT DISTINCT version AS name FROM _releases"), "BINARY": files(),
	"upgrade NUMBER": names("SELECT CAST(`number` AS STRING) AS name FROM _upgrades"),
	"SETTING":        names("SELECT DISTINCT setting AS name FROM _settings"), "SQL": completeSQL,
}

// flagValues has what completes a flag, by its name, or by that of its command and its name.
var flagValues = map[string]cobra.CompletionFunc{
	"format": words("table", "csv", "jsonl"), "sim format": words("table", "jsonl"), "log-level": words("debug", "info", "warn", "error"),
	"offload": words("auto", "partials", "rows", "raw"), "when-full": words("stop", "shed"), "stores": words("memory", "real"),
	"role": words("read-only", "admin"), "tls": words("auto", "on", "off"), "partitions": words("1", "2", "4", "8", "16", "32", "64"),
	"link link": words("perfect", "lte", "nb-iot", "satellite", "plant-wifi"),
	"gateway":   names(gatewayNames), "label": names(labelPairs), "who": names("SELECT name FROM _tokens"),
	"job": files("sql"), "data": folders, "save": folders,
}

// addCompletion goes by the commands' usage lines and flags, so most new ones need nothing here.
func addCompletion(command *cobra.Command) {
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = completeArgument
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := flagValues[command.Name()+" "+flag.Name]
		if complete == nil {
			complete = flagValues[flag.Name]
		}
		if complete != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // one that the command has already stays
		}
	})
	for _, child := range command.Commands() {
		addCompletion(child)
	}
}

var flagUsage = regexp.MustCompile(`\[?--\S+ [^\s\]]+\]?(\.\.\.)?`)

func completeArgument(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	usage := strings.Fields(flagUsage.ReplaceAllString(command.Use, ""))[1:]
	place := len(args)
	if len(usage) > 0 && strings.HasSuffix(command.Use, "...") {
		place = min(place, len(usage)-1)
	}
	if place >= len(usage) || command.Name() == "invite" || command.Name() == "create" { // these take a new name
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := strings.Trim(usage[place], "[].")
	for _, key := range []string{command.Parent().Name() + " " + name, name} {
		if complete := placeholders[key]; complete != nil {
			return complete(command, args, typed)
		}
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func words(all ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(all, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder)
}

func files(extensions ...string) cobra.CompletionFunc {
	if len(extensions) == 0 {
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

var folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

// plainWord is what any shell takes as it is. A label or a view may have any text.
var plainWord = regexp.MustCompile(`^[\pL\d_.=:/@+-]+$`)

// names completes with a query's column "name". It offers nothing if the cloud doesn't answer.
func names(sql string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		c := &client{url: flagOrVariable(command, "url", "BLINKLIST_URL"), caFile: flagOrVariable(command, "ca-file", "BLINKLIST_CA_FILE")}
		rows, _ := selectRows[struct{ Name string }](ctx, c, sql)
		for _, row := range rows {
			if strings.HasPrefix(row.Name, typed) && plainWord.MatchString(row.Name) {
				found = append(found, row.Name)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// flagOrVariable is needed as flags are filled in from the environment only when their command runs.
func flagOrVariable(command *cobra.Command, name, variable string) string {
	if flag := command.Flag(name); flag != nil && (flag.Changed || os.Getenv(variable) == "") {
		return flag.Value.String()
	}
	return os.Getenv(variable)
}

var beforeRelation = regexp.MustCompile(`(?is)^(.*\b(?:FROM|JOIN)\s+)(\w*)$`)

// completeSQL finishes the name of a view or a system table. With nothing typed, it offers a query of each.
func completeSQL(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if typed = strings.TrimLeft(typed, `"'`); typed == "" { // some shells pass on the opening quote
		typed = "SELECT * FROM "
	}
	parts := beforeRelation.FindStringSubmatch(typed)
	if parts == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	found, directive := names("SELECT DISTINCT table_name AS name FROM _columns")(command, args, parts[2])
	for i := range found {
		found[i] = parts[1] + found[i]
	}
	return found, directive | cobra.ShellCompDirectiveNoSpace
}
