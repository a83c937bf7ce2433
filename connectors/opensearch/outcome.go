package opensearch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

var (
	errBusy     = errors.New("the server can't take rows now")
	errTooLarge = errors.New("the document is too large for the server; see its http.max_content_length, and that of any proxy")
)

// outcome is the server's answer to one action, or to a request that failed as a whole.
type outcome struct {
	Status int
	Error  *cause
}

type cause struct {
	Type, Reason string
	CausedBy     *cause `json:"caused_by"`
}

func (c *cause) String() string {
	if c == nil {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %.300s: %s", c.Type, c.Reason, c.CausedBy), ": ")
}

// isDone counts a conflict, which says that the server has this row or a later one, and the 404 of a deletion that found nothing.
func (o outcome) isDone() bool {
	if o.Error == nil {
		return o.Status/100 == 2 || o.Status == http.StatusNotFound
	}
	return o.Error.Type == "version_conflict_engine_exception"
}

// isRefusal says that the document is to blame. The status doesn't tell: a closed index gives 400 too.
func (o outcome) isRefusal() bool {
	if o.Error == nil || o.Status != http.StatusBadRequest {
		return false
	}
	switch o.Error.Type {
	case "mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception":
		return !strings.Contains(o.Error.String(), "Limit of total fields")
	case "illegal_argument_exception":
		return strings.Contains(o.Error.Reason, "immense term") || strings.HasPrefix(o.Error.Reason, "mapper [")
	}
	return false
}

// failure adds the way out to what an operator can mend.
func (o outcome) failure() error {
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("%d %s: %s", o.Status, http.StatusText(o.Status), o.Error), ": "))
	var advice string
	switch {
	case o.Status == http.StatusTooManyRequests || o.Status >= 500:
		return fmt.Errorf("%w: %w", errBusy, err)
	case o.Status == http.StatusUnauthorized:
		advice = "check 'username' and 'password', or 'api-key'"
	case o.Error == nil && o.Status != http.StatusForbidden:
		advice = "check that 'hosts' and '" + prefixOption + "' lead to the server's REST API"
	case o.Error != nil && o.Error.Type == "index_not_found_exception":
		advice = "create the index, or let the server's action.auto_create_index allow it"
	case o.Error != nil && o.Error.Type == "cluster_block_exception":
		advice = "lift the block"
	case o.Status == http.StatusForbidden:
		advice = "let the user make bulk requests, and create and write to the index"
	default:
		advice = "mend the index, or correct 'index'"
	}
	return fmt.Errorf("%w; %s", err, advice)
}
