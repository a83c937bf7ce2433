package reference

import (
	"cmp"
	"regexp"
	"sort"
	"strconv"
	"sync"
	"time"
	_ "time/tzdata" // for machines with no zone files
)

func zonal() map[string]function {
	return map[string]function{
		"FROM_UTC_TIMESTAMP": inZone(wallClock),
		"TO_UTC_TIMESTAMP":   inZone(fromWallClock),
		"CONVERT_TZ": func(args []*term) *term {
			return cast(call("FROM_UTC_TIMESTAMP", call("TO_UTC_TIMESTAMP", cast(args[0], timestampOf(0)), args[1]), args[2]), varchar)
		},
		"LOCAL_FLOOR": localPeriod(0),
		"LOCAL_NEXT":  localPeriod(1),
	}
}

var (
	zonesByName sync.Map
	zoneOffset  = regexp.MustCompile(`^(?:GMT|UTC)?([-+])([01]?\d|2[0-3])(?::?([0-5]\d))?$`)
)

// zoneNamed returns nil for a name that is no zone's.
func zoneNamed(name string) *time.Location {
	if known, is := zonesByName.Load(name); is {
		return known.(*time.Location)
	}
	z, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		z = nil
	}
	if parts := zoneOffset.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + cmp.Or(parts[3], "0"))
		z = time.FixedZone(name, hours*3600+minutes*60)
	}
	zonesByName.Store(name, z)
	return z
}

func wallClock(at int64, z *time.Location) int64 {
	_, offset := instant(at).In(z).Zone()
	return at + int64(offset)*second
}

// fromWallClock takes the later of two instants, and the earlier offset if there is no instant.
func fromWallClock(wall int64, z *time.Location) int64 {
	var at int64
	for _, near := range []int64{wall + day, wall - day} {
		if at = wall - (wallClock(near, z) - near); wallClock(at, z) == wall {
			break
		}
	}
	return at
}

func inZone(shift func(int64, *time.Location) int64) function {
	return func(args []*term) *term {
		at := args[0]
		if !isTime(at.typ) {
			at = cast(at, timestampOf(3))
		}
		t := timestampOf(at.typ.Precision)
		return strict(t, []*term{at, args[1]}, func(v []any) any {
			if z := zoneNamed(v[1].(string)); z != nil {
				return fitTime(shift(v[0].(int64), z), t)
			}
			return nil
		})
	}
}

// firstReaching watches the clocks, a quarter of an hour at a time, until they show a date.
func firstReaching(date time.Time, z *time.Location) int64 {
	const step = 15 * minute
	at := date.UnixMicro() - 16*hour
	for wallClock(at+step, z) < date.UnixMicro() {
		at += step
	}
	return at + second*int64(sort.Search(int(step/second), func(n int) bool { return wallClock(at+int64(n)*second, z) >= date.UnixMicro() }))
}

// localPeriod gives the start of the period that holds a time, or of one that is so many later.
func localPeriod(later int) function {
	return func(args []*term) *term {
		return strict(timestampOf(3), []*term{asTime(args[0]), args[1], args[2]}, func(v []any) any {
			at, z := v[0].(int64), zoneNamed(v[2].(string))
			if z == nil {
				return nil
			}
			date, months, days := instant(floorTo(wallClock(at, z), day)), unitMonths[v[1]], 0
			switch v[1] {
			case "DAY":
				days = 1
			case "WEEK":
				date, days = date.AddDate(0, 0, -int(date.Weekday())), 7
			case "ISOWEEK":
				date, days = date.AddDate(0, 0, -int(date.Weekday()+6)%7), 7
			default:
				date = date.AddDate(0, -int(date.Month()-1)%months, 1-date.Day())
			}
			if next := date.AddDate(0, months, days); firstReaching(next, z) <= at { // the clocks went back over midnight
				date = next
			}
			return fitTime(firstReaching(date.AddDate(0, later*months, later*days), z), timestampOf(3))
		})
	}
}
