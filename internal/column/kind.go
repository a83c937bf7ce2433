package column

import "slices"

// Name returns that of the kind's types, without their parameters.
func (k Kind) Name() string { return kindNames[k] }

// KindNamed undoes Name.
func KindNamed(name string) (Kind, bool) {
	i := slices.Index(kindNames[:], name)
	return Kind(max(0, i)), i >= 0
}
