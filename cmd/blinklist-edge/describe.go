package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/blinklist/blinklist/edge"
	"github.com/blinklist/blinklist/internal/keyring"
	"github.com/blinklist/blinklist/offload"
)

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func spell(d time.Duration) string {
	return strings.TrimSpace(humanize.RelTime(time.Time{}, time.Time{}.Add(d), "", ""))
}

func describe(s edge.Status) string {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-9s%s\n", label, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n         "))
	}
	choose := func(condition bool, yes, no string) string {
		if condition {
			return yes
		}
		return no
	}
	line("gateway", "%s, %s (%s)", cmp.Or(s.Name, "not joined"), choose(s.Ready, "ready", "NOT READY"), s.Release)
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		line("label", "%s=%q", name, s.Labels[name])
	}
	address := s.Link + choose(s.LinkIP == "", "", " at "+s.LinkIP)
	line("link", "%s", choose(s.Connected, "connected to "+address+" over "+strings.ToUpper(s.LinkTransport), "DOWN: "+s.Link))
	line("", "%s in the last 24 hours%s", humanize.Bytes(uint64(s.LinkUsedBytes)), choose(s.Settings.LinkBytes > 0, ", of "+humanize.Bytes(uint64(s.Settings.LinkBytes)), ""))
	line("clock", "%s", choose(s.TimeKnown, "follows the cloud's", "its own, unchecked until the cloud is reached"))
	if u := s.Upgrade; u.State != "" {
		line("upgrade", "%s%s%s", u.State, choose(u.Percent > 0, fmt.Sprintf(", %d%%", u.Percent), ""), choose(u.Reason == "", "", ": "+u.Reason))
	}
	line("backlog", "%d segments in %s%s", s.BacklogSegments, size(s.BacklogBytes), choose(s.FoldedBytes > 0, ", after "+size(s.FoldedBytes)+" were freed", ""))
	if !s.ResendFrom.IsZero() {
		line("resend", "a restored cloud can have all results since %s again, from %s", s.ResendFrom.UTC().Format(time.RFC3339), size(s.ResendBytes))
	}
	line("disk", "%s of %s%s%s", size(s.DiskUsedBytes), size(s.DiskBudgetBytes),
		choose(s.DiskBudgetBytes < s.Settings.DiskBytes, " (all that the file system, and any downloaded release, leave)", ""),
		choose(s.HistoryFrom.IsZero(), "", ", with raw history since "+s.HistoryFrom.UTC().Format(time.RFC3339)))
	if s.EncryptionKey != "" && s.EncryptionKey != keyring.None.String() {
		line("", "encrypted with the key %s", s.EncryptionKey)
	}
	if s.DiskLeftSeconds > 0 {
		line("", "the backlog will fill it in about %s at this rate; %s", spell(time.Duration(s.DiskLeftSeconds)*time.Second),
			choose(s.Settings.WhenFull == offload.WhenFullShed, "then the oldest data is shed",
				"then no more messages are acknowledged,\nand the broker drops those that it can't queue (Mosquitto: past max_queued_messages, 1000 by default)"))
	}
	for _, job := range s.Jobs {
		line("job", "%s, version %d%s", job.Name, job.Version, choose(job.OnTrial, ", on trial beside the one in force", ""))
	}
	for _, t := range s.Tables {
		line("table", "%s: %s, %d messages, %d repeats dropped, watermark %s", t.Name, choose(t.Subscribed, "subscribed", "NOT SUBSCRIBED"),
			t.Messages, t.Repeats, choose(t.Watermark.IsZero(), "none", t.Watermark.Format(time.RFC3339)))
		if t.FutureRows > 0 {
			line("", "%d rows came from the future; check the devices' clocks and time zone", t.FutureRows)
		}
		if len(t.EmptyColumns) > 0 {
			line("", "no row has had a value for %s; names must match the payload's keys, letter case included", strings.Join(t.EmptyColumns, ", "))
		}
		if t.QueuedAlerts > 0 {
			line("", "%d alerts wait for their sink", t.QueuedAlerts)
		}
	}
	for _, q := range s.Queries {
		line("view", "%s: at %s%s, %s of state, %.2f cores at partials", q.Name, q.Cut, choose(q.Priority, " with priority", ""), size(int64(q.StateBytes)), q.CPU)
		if q.Reason != "" {
			line("", "because %s", q.Reason)
		}
	}
	for _, r := range s.Replies {
		line("replies", "%s: %d written since the start%s", r.Name, r.Written, choose(r.Held > 0, fmt.Sprintf(", and %d wait here for their sink", r.Held), ""))
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(s.Rejects)) {
		counts = append(counts, fmt.Sprintf("%s %d", kind, s.Rejects[kind]))
	}
	line("rejects", "%s", choose(counts == nil, "none", strings.Join(counts, ", ")+"; see `blinklist-edge rejects`"))
	for _, problem := range s.Problems {
		line("PROBLEM", "%s", problem)
	}
	return text.String()
}
