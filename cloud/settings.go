package cloud

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/blinklist/blinklist/cloud/internal/catalog"
	"github.com/blinklist/blinklist/internal/column"
	"github.com/blinklist/blinklist/offload"
)

// maxSettings bounds the rows of _settings.
const maxSettings = 1000

// Selector picks the gateways that have its name, if it has one, and all of its labels.
// The zero value picks them all.
type Selector struct {
	Gateway string            `json:"gateway,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

func (s Selector) spell() string {
	return cmp.Or(strings.TrimSpace(s.Gateway+" "+strings.Join(spellLabels(s.Labels), " ")), "all gateways")
}

func (s Selector) check() error {
	if s.Gateway != "" && !validName.MatchString(s.Gateway) {
		return refuse(http.StatusBadRequest, "%.80q can't name a gateway; use %s", s.Gateway, nameRule)
	}
	return checkLabels(s.Labels)
}

// SetSettings gives settings to the gateways that are selected, now or in future, and returns how
// many are now. The selector's other settings stay.
func (c *Cloud) SetSettings(ctx context.Context, selected Selector, settings offload.Settings) (gateways int, err error) {
	if err := selected.check(); err != nil {
		return 0, err
	}
	if settings == (offload.Settings{}) {
		return 0, refuse(http.StatusBadRequest, "there is nothing to set; give one or more of --%s", strings.Join(catalog.SettingNames(), ", --"))
	}
	if err := settings.Check(); err != nil {
		return 0, requestError{http.StatusBadRequest, err}
	}
	added := catalog.Rule{Selector: catalog.Selector(selected), Settings: settings}
	err = c.catalog.Change(ctx, c.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		count, merged := 0, settings
		for _, rule := range fleet.Rules {
			if rule.Equal(added.Selector) {
				merged = merged.Over(rule.Settings)
			} else {
				count += len(catalog.Spell(rule.Settings))
			}
		}
		if count+len(catalog.Spell(merged)) > maxSettings {
			return nil, refuse(http.StatusConflict, "there can be at most %d settings; select gateways by label, and run `blinklist settings unset` for the rest", maxSettings)
		}
		gateways = countMatches(fleet, added.Selector)
		return &catalog.Event{Set: &added}, nil
	})
	return gateways, err
}

// UnsetSettings takes back the named settings of a selector, or all of them if none is named.
// It returns how many gateways are selected.
func (c *Cloud) UnsetSettings(ctx context.Context, selected Selector, names ...string) (gateways int, err error) {
	known := catalog.SettingNames()
	unset := catalog.Unset{Selector: catalog.Selector(selected), Names: slices.Compact(slices.Sorted(slices.Values(names)))}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return 0, refuse(http.StatusBadRequest, "there is no setting %.40q; known: %s", name, strings.Join(known, ", "))
		}
	}
	if len(names) == 0 {
		unset.Names = known
	}
	named := func(s catalog.Setting) bool { return slices.Contains(unset.Names, s.Name) }
	err = c.catalog.Change(ctx, c.now(), func(fleet *catalog.State) (*catalog.Event, error) {
		for _, rule := range fleet.Rules {
			if rule.Equal(unset.Selector) && slices.ContainsFunc(catalog.Spell(rule.Settings), named) {
				gateways = countMatches(fleet, unset.Selector)
				return &catalog.Event{Unset: &unset}, nil
			}
		}
		return nil, refuse(http.StatusNotFound, "nothing of that kind is set for just this --gateway and these labels; `blinklist settings list` shows what is")
	})
	return gateways, err
}

func countMatches(fleet *catalog.State, selector catalog.Selector) (count int) {
	for _, id := range fleet.Named {
		if selector.Matches(fleet.Gateways[id]) {
			count++
		}
	}
	return count
}

func (c *Cloud) serveSet(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Selector
		Settings offload.Settings
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	auditDetail(r, "set %v for %s", catalog.Spell(request.Settings), request.spell())
	gateways, err := c.SetSettings(r.Context(), request.Selector, request.Settings)
	return reply(w, map[string]int{"gateways": gateways}, err)
}

func (c *Cloud) serveUnset(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Selector
		Names []string
	}
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	auditDetail(r, "unset %v for %s", request.Names, request.spell())
	gateways, err := c.UnsetSettings(r.Context(), request.Selector, request.Names...)
	return reply(w, map[string]int{"gateways": gateways}, err)
}

var settingColumns = []column.Field{
	{Name: "gateway", Type: textType}, {Name: "labels", Type: textsType}, {Name: "setting", Type: textType},
	{Name: "value", Type: textType}, {Name: "gateways", Type: countType}, {Name: "set_at", Type: timeType},
}

// settingRows are in the order in which they override one another.
func (c *Cloud) settingRows() *column.Batch {
	b := column.NewBatch(settingColumns)
	c.catalog.Read(func(fleet *catalog.State) {
		for _, rule := range fleet.Rules {
			matches := countMatches(fleet, rule.Selector)
			for _, setting := range catalog.Spell(rule.Settings) {
				appendText(b.Columns[0], rule.Gateway)
				appendTexts(b.Columns[1], spellLabels(rule.Labels))
				b.Columns[2].AppendString(setting.Name)
				b.Columns[3].AppendString(setting.Value)
				b.Columns[4].AppendInt(int64(matches))
				appendTime(b.Columns[5], rule.At)
				b.Len++
			}
		}
	})
	return b
}
