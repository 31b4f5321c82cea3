using System;
using System.Collections.Generic;

namespace Farm.Stores;

/// <summary>A store for loose grain.</summary>
[Serializable]
public class Silo
{
    private readonly Dictionary<string, int> held = new();

    public int Capacity { get; init; } = 1000;

    #region Moving grain
    /// <summary>Takes up to some weight, and tells how much there was.</summary>
    public int Take(string grain, int kg)
    {
        if (!held.TryGetValue(grain, out var present))
        {
            throw new ArgumentException($"no {grain} in {{this}} silo");
        }
        held[grain] = Math.Max(0, present - kg);
        return present - held[grain];
    }

    public void Empty() => held.Clear();
    #endregion
}
